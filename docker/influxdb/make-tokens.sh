# Makes a token that may only write to the bucket, for the sink, and one that may only read it, for Grafana.
# The admin token stays in InfluxDB's own settings.
set -eu

for attempt in $(seq 30); do  # InfluxDB restarts at the end of its first setup
    listed=$(influx bucket list --name emberwatch --hide-headers) && break
    sleep 2
done
bucket=$(echo "$listed" | cut -f1)

for right in write read; do
    file=/tokens/$right/token
    [ -s "$file" ] && continue
    made=$(influx auth create "--$right-bucket" "${bucket:?InfluxDB does not answer}" --description "emberwatch $right" --json)
    echo "$made" | sed -n 's/.*"token": *"\([^"]*\)".*/\1/p' > "$file"
    [ -s "$file" ]
done
