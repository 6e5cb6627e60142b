# Each ratio needs 20 counts in its window, so that one bad turn of a quiet agent raises no alert.
groups:
  - name: planroute
    rules:
      - alert: PlanrouteLowPlanCompliance
        expr: |
          sum(increase(planroute_steps_compliant_total[30m]))
            / (sum(increase(planroute_steps_planned_total[30m])) >= 20) < 0.95
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of planned steps pass every check."

      - alert: PlanrouteLowParameterFidelity
        expr: |
          sum by (tool) (increase(planroute_arguments_unchanged_total[30m]))
            / (sum by (tool) (increase(planroute_arguments_declared_total[30m])) >= 20) < 0.98
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of declared arguments reach {{ $labels.tool }} unchanged."

      - alert: PlanrouteLowOutputAdherence
        expr: |
          sum by (tool) (increase(planroute_results_fitting_total[30m]))
            / (sum by (tool) (increase(planroute_results_checked_total[30m])) >= 20) < 0.99
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of the results of {{ $labels.tool }} fit their schema."

      - alert: PlanrouteHighFallbackShare
        expr: |
          sum(increase(planroute_steps_fallback_total[30m]))
            / (sum(increase(planroute_steps_run_total[30m])) >= 20) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Fallbacks finish {{ $value | humanizePercentage }} of the steps that run."

      - alert: PlanrouteTurnsFailing
        expr: |
          sum(increase(planroute_turns_total{status=~"failed|invalid|exhausted"}[30m]))
            / (sum(increase(planroute_turns_total[30m])) >= 20) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of turns fail, have no valid plan or reach a limit."

      - alert: PlanrouteFallbackSuspended
        expr: sum(increase(planroute_fallback_suspensions_total[10m])) > 0
        labels:
          severity: critical
        annotations:
          summary: "A fallback kept failing and is suspended. The ledger's alert event names it."
