# Prometheus alert rules for Sideband. They expect its BMCs in a job called `sideband`.
# The limits are each device's own, so nothing here needs tuning for a model.
groups:
  - name: sideband-devices
    rules:
      - alert: SidebandOverheating
        expr: >-
          max by (job, instance, slot) (
            sideband_temperature_celsius
            >= ignoring (level) sideband_temperature_threshold_celsius{level="upper_critical"}
          )
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.slot }} of {{ $labels.instance }} is at {{ printf "%.0f" $value }} °C, past a critical limit'

      - alert: SidebandRunningHot
        expr: >-
          max by (job, instance, slot) (
            sideband_temperature_celsius
            >= ignoring (level) sideband_temperature_threshold_celsius{level="upper_warning"}
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.slot }} of {{ $labels.instance }} has been past a warning temperature for 5 minutes'

      - alert: SidebandDeviceLost
        expr: max by (job, instance, slot) (sideband_device_state{state=~"degraded|gone"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.slot }} of {{ $labels.instance }} has stopped answering'

      - alert: SidebandDeviceNotStarting
        expr: max by (job, instance, slot) (sideband_device_state{state=~"present|starting"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.slot }} of {{ $labels.instance }} is fitted, and has not come up'

      # Whatever has no alert of its own: a failed sensor, a voltage, the device's own report.
      - alert: SidebandDeviceCritical
        expr: >-
          sideband_device_health == 2
          unless on (job, instance, slot)
          ALERTS{alertname=~"SidebandOverheating|SidebandDeviceLost|SidebandAttestationFailed"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.slot }} of {{ $labels.instance }} has the health Critical'

      - alert: SidebandAttestationFailed
        expr: max by (job, instance, slot) (sideband_attestation_status{status="failed"}) == 1
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.slot }} of {{ $labels.instance }} has failed attestation'

      - alert: SidebandReadingsStale
        expr: >-
          max by (job, instance, slot) (sideband_reading_age_seconds) > 60
          and on (job, instance, slot) sideband_device_state{state="ready"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.slot }} of {{ $labels.instance }} answers, and has a sensor that is not being read'

      - alert: SidebandLinkDown
        expr: sideband_port_health > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.port }} of {{ $labels.slot }} of {{ $labels.instance }} is down or unhealthy'

      - alert: SidebandUncorrectedMemoryErrors
        expr: increase(sideband_ecc_uncorrected_errors_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.slot }} of {{ $labels.instance }} has new uncorrected errors in its {{ $labels.memory }}'

  - name: sideband-boards
    rules:
      - alert: SidebandUnreachable
        expr: up{job="sideband"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'The BMC of {{ $labels.instance }} cannot be scraped'

      - alert: SidebandBoardCritical
        expr: sideband_board_health == 2
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'A sensor or fan of the board of {{ $labels.instance }} is critical'

      - alert: SidebandFanFailed
        expr: sideband_fan_failed == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.fan }} of {{ $labels.instance }} has failed'

      # A temperature is missing, as when a baseboard's controller is lost, or a fan has failed.
      - alert: SidebandCoolingDegraded
        expr: sideband_fan_zone_health > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'The fan zone {{ $labels.zone }} of {{ $labels.instance }} lacks a temperature or a fan'

      - alert: SidebandBusOverloaded
        expr: sideband_bus_overloaded == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The bus {{ $labels.bus }} of {{ $labels.instance }} cannot carry what is polled'

      - alert: SidebandBusRetrying
        expr: rate(sideband_bus_retries_total[5m]) / rate(sideband_bus_requests_total[5m]) > 0.02
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Over 2% of the requests on the bus {{ $labels.bus }} of {{ $labels.instance }} are sent again'

      - alert: SidebandUpdateFailed
        expr: sideband_update_failed == 1
        labels: {severity: warning}
        annotations:
          summary: 'The last firmware update of {{ $labels.instance }} has failed'

      - alert: SidebandStorageFailing
        expr: sideband_bmc_storage_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The BMC of {{ $labels.instance }} cannot write to its flash'
