"""The Grafana dashboard of the InfluxDB sink. Run this file to write it where Compose provisions it from."""

from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.runtime import UnknownDataquery
from grafana_foundation_sdk.models.common import BigValueGraphMode, GraphDrawStyle, VisibilityMode
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DataSourceRef,
    Threshold,
    ThresholdsMode,
    VariableOption,
    VariableRefresh,
)

FILE = Path(__file__).parent / "provisioning" / "dashboards" / "emberwatch.json"
SOURCE = DataSourceRef(type_val="influxdb", uid="emberwatch")
TAGS = ("site", "storey", "zone", "room")
MATCHES = [f'"{tag}" =~ /^${tag}$/' for tag in TAGS]
PLACE = " AND ".join([*MATCHES, "$timeFilter"])
SITE = f"({MATCHES[0]} OR \"site\" = '*') AND $timeFilter"  # a fault may span rooms, or the whole service


class InfluxQL(Builder[UnknownDataquery]):
    """The SDK has no builder for InfluxDB's queries."""

    def __init__(self, text: str, shape: str = "time_series", alias: str = "", name: str = "A") -> None:
        self._fields = {"refId": name, "rawQuery": True, "query": text, "resultFormat": shape, "alias": alias}

    def build(self) -> UnknownDataquery:
        return UnknownDataquery(self._fields)


def variable(position: int) -> dashboard.QueryVariable:
    """Each offers what lies within those before it. "All" also takes points that lack the tag."""
    tag, within = TAGS[position], " AND ".join(MATCHES[:position])
    return (
        dashboard.QueryVariable(tag)
        .label(tag.title())
        .datasource(SOURCE)
        .query(f'SHOW TAG VALUES FROM "reading" WITH KEY = "{tag}"' + f" WHERE {within}" * bool(within))
        .refresh(VariableRefresh.ON_DASHBOARD_LOAD)
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(VariableOption(text="All", value="$__all"))
    )


def figure(title: str, query: str, colours: dict[float | None, str], description: str) -> stat.Panel:
    steps = [Threshold(value=value, color=colour) for value, colour in colours.items()]
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(SOURCE)
        .with_target(InfluxQL(query))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
        .graph_mode(BigValueGraphMode.NONE)
        .no_value("0")
        .span(6)
        .height(4)
    )


def chart(title: str, unit: str, *queries: InfluxQL) -> timeseries.Panel:
    return timeseries.Panel().title(title).datasource(SOURCE).targets(list(queries)).unit(unit).span(12).height(8)


def highest(title: str, unit: str, measurement: str, field: str) -> timeseries.Panel:
    """One line for each room. A mean would hide the one node that is near the fire."""
    query = f'SELECT max("{field}") FROM "{measurement}" WHERE {PLACE} GROUP BY time($__interval), "site", "room"'
    panel = chart(title, unit, InfluxQL(f"{query} fill(none)", alias="$tag_room ($tag_site)"))
    return panel.interval("10s").insert_nulls(1_800_000)  # a silence of half an hour shows as a gap


def listing(title: str, columns: str, measurement: str, where: str) -> table.Panel:
    names = ", ".join(f'"{name}"' for name in columns.split())
    query = f'SELECT {names} FROM "{measurement}" WHERE {where} ORDER BY time DESC LIMIT 200'
    return table.Panel().title(title).datasource(SOURCE).with_target(InfluxQL(query, "table")).span(24).height(9)


def onsets(level: str) -> str:
    return f'SELECT count("onset") FROM "incident" WHERE "onset" = \'{level}\' AND "maintenance" = false AND {PLACE}'


def build() -> str:
    heard = f'SELECT last("level") FROM "belief" WHERE {" AND ".join(MATCHES)} AND time > now() - 15m'
    grades = f'SELECT "grade" FROM "risk_grade" WHERE "graded" = true AND {MATCHES[0]} AND $timeFilter'
    counted = "New ones in the chosen time, without walk tests and maintenance."
    board = (
        dashboard.Dashboard("Emberwatch")
        .uid("emberwatch")
        .description("History of readings and events. What is open now is on the console.")
        .tags(["emberwatch"])
        .time("now-6h", "now")
        .refresh("30s")
        .timezone("browser")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .variables([variable(position) for position in range(len(TAGS))])
    )
    for panel in (
        figure("Alarms", onsets("alarm"), {None: "text", 1: "red"}, counted),
        figure("Warnings", onsets("warning"), {None: "text", 1: "orange"}, counted),
        figure(
            "Faults raised",
            f'SELECT count("id") FROM "fault" WHERE "change" = \'raised\' AND {SITE}',
            {None: "text", 1: "yellow"},
            "In the chosen time and sites.",
        ),
        figure(
            "Nodes heard in the last 15 minutes",
            f'SELECT count("last") FROM ({heard} GROUP BY "site", "node")',
            {None: "red", 1: "text"},
            "At 0, nothing is reaching InfluxDB, and the other panels say nothing of the present.",
        ),
        highest("Temperature", "celsius", "reading", "temperature_c"),
        highest("Smoke", "suffix: %/m", "reading", "smoke_pct_m"),
        highest("CO", "ppm", "reading", "co_ppm"),
        highest("PM2.5", "conμgm3", "reading", "pm25_ugm3"),
        highest("Belief in flames", "percentunit", "belief", "flaming").min(0).max(1),
        highest("Belief in smoldering", "percentunit", "belief", "smoldering").min(0).max(1),
        listing(
            "Incidents",
            "site storey zone room level change origin_room reason by verdict",
            "incident",
            f"\"change\" != 'updated' AND \"change\" != 'reminded' AND {PLACE}",
        ),
        listing("Faults", "site storey zone room node kind change reason", "fault", SITE),
        chart("Daily risk grade", "none", InfluxQL(f'{grades} GROUP BY "site"', alias="$tag_site"))
        .time_from("30d")
        .draw_style(GraphDrawStyle.POINTS)
        .show_points(VisibilityMode.ALWAYS)
        .point_size(8)
        .decimals(0)
        .min(0)
        .max(5)
        .span(24),
    ):
        board.with_panel(panel)
    return JSONEncoder(sort_keys=True, indent=1).encode(board.build()) + "\n"


if __name__ == "__main__":
    FILE.write_text(build())
