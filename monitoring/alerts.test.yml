# promtool test rules monitoring/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: Heat is judged by the limits of its own sensor, and a stale reading is not judged
    interval: 1m
    input_series:
      - series: 'sideband_temperature_celsius{job="sideband", instance="n1", slot="OAM_0", sensor="Core"}'
        values: 60 90x5 99x2 stale
      - series: 'sideband_temperature_threshold_celsius{job="sideband", instance="n1", slot="OAM_0", sensor="Core", level="upper_warning"}'
        values: 85x12
      - series: 'sideband_temperature_threshold_celsius{job="sideband", instance="n1", slot="OAM_0", sensor="Core", level="upper_critical"}'
        values: 95x12
      - series: 'sideband_temperature_celsius{job="sideband", instance="n1", slot="OAM_1", sensor="Core"}'
        values: 100x12
      - series: 'sideband_temperature_threshold_celsius{job="sideband", instance="n1", slot="OAM_1", sensor="Core", level="upper_critical"}'
        values: 110x12
      - series: 'sideband_device_health{job="sideband", instance="n1", slot="OAM_0"}'
        values: 0 1x5 2x2 0
    alert_rule_test:
      - {eval_time: 5m, alertname: SidebandRunningHot, exp_alerts: []}
      - eval_time: 6m
        alertname: SidebandRunningHot
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: warning, slot: OAM_0}
            exp_annotations: {summary: 'OAM_0 of n1 has been past a warning temperature for 5 minutes'}
      - {eval_time: 6m, alertname: SidebandOverheating, exp_alerts: []}
      - eval_time: 7m
        alertname: SidebandOverheating
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: critical, slot: OAM_0}
            exp_annotations: {summary: 'OAM_0 of n1 is at 99 °C, past a critical limit'}
      - {eval_time: 9m, alertname: SidebandDeviceCritical, exp_alerts: []}
      - {eval_time: 10m, alertname: SidebandOverheating, exp_alerts: []}

  - name: A lost device raises one alert, and one that is powered off raises none
    interval: 1m
    input_series:
      - series: 'sideband_device_state{job="sideband", instance="n1", slot="OAM_0", state="degraded"}'
        values: 0 1x9
      - series: 'sideband_device_health{job="sideband", instance="n1", slot="OAM_0"}'
        values: 0 2x9
      - series: 'sideband_reading_age_seconds{job="sideband", instance="n1", slot="OAM_0", sensor="Core"}'
        values: 0+60x10
      - series: 'sideband_device_state{job="sideband", instance="n1", slot="OAM_1", state="powered off"}'
        values: 1x10
      - series: 'sideband_reading_age_seconds{job="sideband", instance="n1", slot="OAM_1", sensor="Core"}'
        values: 0+60x10
    alert_rule_test:
      - {eval_time: 1m, alertname: SidebandDeviceLost, exp_alerts: []}
      - eval_time: 2m
        alertname: SidebandDeviceLost
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: critical, slot: OAM_0}
            exp_annotations: {summary: 'OAM_0 of n1 has stopped answering'}
      - {eval_time: 9m, alertname: SidebandDeviceCritical, exp_alerts: []}
      - {eval_time: 9m, alertname: SidebandReadingsStale, exp_alerts: []}

  - name: A ready device with a failed sensor, a link down and memory errors
    interval: 1m
    input_series:
      - series: 'sideband_device_state{job="sideband", instance="n1", slot="OAM_0", state="ready"}'
        values: 1x10
      - series: 'sideband_device_health{job="sideband", instance="n1", slot="OAM_0"}'
        values: 2x10
      - series: 'sideband_reading_age_seconds{job="sideband", instance="n1", slot="OAM_0", sensor="Core"}'
        values: 0+60x10
      - series: 'sideband_port_health{job="sideband", instance="n1", slot="OAM_0", port="Link_0"}'
        values: 0 1x9
      - series: 'sideband_ecc_uncorrected_errors_total{job="sideband", instance="n1", slot="OAM_0", memory="dram"}'
        values: 3x4 4x5
    alert_rule_test:
      - eval_time: 1m
        alertname: SidebandDeviceCritical
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: critical, slot: OAM_0}
            exp_annotations: {summary: 'OAM_0 of n1 has the health Critical'}
      - {eval_time: 3m, alertname: SidebandReadingsStale, exp_alerts: []}
      - eval_time: 4m
        alertname: SidebandReadingsStale
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: warning, slot: OAM_0}
            exp_annotations: {summary: 'OAM_0 of n1 answers, and has a sensor that is not being read'}
      - eval_time: 2m
        alertname: SidebandLinkDown
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: warning, slot: OAM_0, port: Link_0}
            exp_annotations: {summary: 'Link_0 of OAM_0 of n1 is down or unhealthy'}
      - {eval_time: 4m, alertname: SidebandUncorrectedMemoryErrors, exp_alerts: []}
      - eval_time: 5m
        alertname: SidebandUncorrectedMemoryErrors
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: critical, slot: OAM_0, memory: dram}
            exp_annotations: {summary: 'OAM_0 of n1 has new uncorrected errors in its dram'}

  - name: Attestation, and a device that stays in its boot
    interval: 1m
    input_series:
      - series: 'sideband_attestation_status{job="sideband", instance="n1", slot="OAM_0", status="failed"}'
        values: 0 1x5
      - series: 'sideband_attestation_status{job="sideband", instance="n1", slot="OAM_1", status="unverified"}'
        values: 1x6
      - series: 'sideband_device_state{job="sideband", instance="n1", slot="OAM_2", state="present"}'
        values: 1x6
    alert_rule_test:
      - {eval_time: 0m, alertname: SidebandAttestationFailed, exp_alerts: []}
      - eval_time: 1m
        alertname: SidebandAttestationFailed
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: critical, slot: OAM_0}
            exp_annotations: {summary: 'OAM_0 of n1 has failed attestation'}
      - {eval_time: 4m, alertname: SidebandDeviceNotStarting, exp_alerts: []}
      - eval_time: 5m
        alertname: SidebandDeviceNotStarting
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: warning, slot: OAM_2}
            exp_annotations: {summary: 'OAM_2 of n1 is fitted, and has not come up'}

  - name: A reset of the BMC is no outage
    interval: 1m
    input_series:
      - series: 'up{job="sideband", instance="n1"}'
        values: 1 0 0 1 0x3
    alert_rule_test:
      - {eval_time: 2m, alertname: SidebandUnreachable, exp_alerts: []}
      - eval_time: 6m
        alertname: SidebandUnreachable
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: critical}
            exp_annotations: {summary: 'The BMC of n1 cannot be scraped'}

  - name: The board, its buses and its flash
    interval: 1m
    input_series:
      - series: 'sideband_board_health{job="sideband", instance="n1"}'
        values: 1 2x5
      - series: 'sideband_fan_failed{job="sideband", instance="n1", fan="FAN1"}'
        values: 0 1x5
      - series: 'sideband_fan_zone_health{job="sideband", instance="n1", zone="main"}'
        values: 0 1x5
      - series: 'sideband_bus_overloaded{job="sideband", instance="n1", bus="smbus"}'
        values: 1x15
      - series: 'sideband_bus_requests_total{job="sideband", instance="n1", bus="smbus"}'
        values: 0+1000x15
      - series: 'sideband_bus_retries_total{job="sideband", instance="n1", bus="smbus"}'
        values: 0+50x15
      - series: 'sideband_bus_requests_total{job="sideband", instance="n1", bus="quiet"}'
        values: 0+1000x15
      - series: 'sideband_bus_retries_total{job="sideband", instance="n1", bus="quiet"}'
        values: 0+5x15
      - series: 'sideband_update_failed{job="sideband", instance="n1"}'
        values: 0 1 0
      - series: 'sideband_bmc_storage_failing{job="sideband", instance="n1"}'
        values: 1x6
    alert_rule_test:
      - {eval_time: 1m, alertname: SidebandBoardCritical, exp_alerts: []}
      - eval_time: 2m
        alertname: SidebandBoardCritical
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: critical}
            exp_annotations: {summary: 'A sensor or fan of the board of n1 is critical'}
      - eval_time: 2m
        alertname: SidebandFanFailed
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: warning, fan: FAN1}
            exp_annotations: {summary: 'FAN1 of n1 has failed'}
      - {eval_time: 2m, alertname: SidebandCoolingDegraded, exp_alerts: []}
      - eval_time: 3m
        alertname: SidebandCoolingDegraded
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: warning, zone: main}
            exp_annotations: {summary: 'The fan zone main of n1 lacks a temperature or a fan'}
      - {eval_time: 9m, alertname: SidebandBusOverloaded, exp_alerts: []}
      - eval_time: 10m
        alertname: SidebandBusOverloaded
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: warning, bus: smbus}
            exp_annotations: {summary: 'The bus smbus of n1 cannot carry what is polled'}
      - eval_time: 12m
        alertname: SidebandBusRetrying
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: warning, bus: smbus}
            exp_annotations: {summary: 'Over 2% of the requests on the bus smbus of n1 are sent again'}
      - eval_time: 1m
        alertname: SidebandUpdateFailed
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: warning}
            exp_annotations: {summary: 'The last firmware update of n1 has failed'}
      - {eval_time: 2m, alertname: SidebandUpdateFailed, exp_alerts: []}
      - eval_time: 5m
        alertname: SidebandStorageFailing
        exp_alerts:
          - exp_labels: {job: sideband, instance: n1, severity: warning}
            exp_annotations: {summary: 'The BMC of n1 cannot write to its flash'}
