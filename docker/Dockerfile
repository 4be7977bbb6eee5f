# Build from the root of the checkout: docker build -f docker/Dockerfile -t emberwatch .

FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv --without-pip /opt/emberwatch \
    && python -m pip --python /opt/emberwatch/bin/python install --no-cache-dir /source \
    && find /opt/emberwatch -type d -name tests -prune -exec rm -r {} +

FROM python:3.11-slim
COPY --from=build /opt/emberwatch /opt/emberwatch
ENV PATH=/opt/emberwatch/bin:$PATH NUMBA_CACHE_DIR=/var/cache/emberwatch HOME=/tmp
RUN useradd --uid 10001 --no-create-home emberwatch && install -d -o emberwatch "$NUMBA_CACHE_DIR" /var/lib/emberwatch
USER 10001
WORKDIR /tmp
# Compile the kernels now, so that a worker does not start by doing it. Another kind of CPU compiles them again, once.
RUN (echo node,time,smoke_pct_m; printf 'n,2026-01-01T00:00:%s\n' 00Z,0 10Z,20 20Z,25 30Z,30) > warm-up.csv \
    && emberwatch replay warm-up.csv && rm warm-up.csv
ENTRYPOINT ["emberwatch"]
CMD ["--help"]
