"""What a node can measure. The order is that of the columns of every `values` array."""

CHANNELS = (
    "temperature_c",
    "smoke_pct_m",
    "co_ppm",
    "humidity_pct",
    "pm1_ugm3",
    "pm25_ugm3",
    "pm10_ugm3",
    "pm05_cm3",
    "pm1_cm3",
    "voc_ppb",
    "h2_ppm",
    "co2_ppm",
    "battery_pct",
    "device_alarm",
)
(
    TEMPERATURE,
    SMOKE,
    CO,
    HUMIDITY,
    PM1,
    PM25,
    PM10,
    PM05_COUNT,
    PM1_COUNT,
    VOC,
    H2,
    CO2,
    BATTERY,
    DEVICE_ALARM,
) = range(len(CHANNELS))

SIGNALS = (TEMPERATURE, SMOKE, CO, PM25)  # the channels that have a baseline, in the order of every `baselines` array
