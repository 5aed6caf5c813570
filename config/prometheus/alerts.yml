# Prometheus alert rules for the output of `jostlectl metrics`. List this file under rule_files.
#
# Each rule about stores has two halves. The first uses jostle_store_*, and fires for each store that the
# collecting user is allowed to see, with the store's name as a label. The second uses the totals in
# jostle_stores_*, so that a hidden store still raises an alert. It has no name label, and fires only while
# the first half is not firing for that daemon.
#
# A store's name is untrusted text, so it is never inserted into the commands that a description suggests.
groups:
  - name: jostle-daemon
    rules:
      - alert: JostleDown
        expr: jostle_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No jostle daemon answers on {{ $labels.instance }}.
          description: Every game is waiting. Read `systemctl status jostle` and `journalctl -u jostle`.

      # node_exporter keeps serving the last metrics file after the collector has stopped.
      - alert: JostleMetricsStale
        expr: changes(jostle_uptime_seconds[5m]) == 0 and jostle_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The jostle metrics of {{ $labels.instance }} have stopped changing.
          description: The other alerts cannot fire. Check the timer that runs `jostlectl metrics`.

      # By default one user may reserve three quarters of a capacity, so refusals can begin at 0.75.
      - alert: JostleCapacityNearlyUsed
        expr: |
          jostle_capacity_used / jostle_capacity_limit > 0.7
          or label_replace(jostle_level_used_bytes / jostle_level_limit_bytes, "resource", "levels", "", "") > 0.7
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the capacity for {{ $labels.resource }} is used on {{ $labels.instance }}.'
          description: >-
            New worlds, levels or stores may soon be refused. Raise the limit under `capacity`, or
            `store.count`, in jostle.yaml, check `per_user`, and run `systemctl reload jostle`.

  - name: jostle-stores
    rules:
      - alert: JostleStoreDamaged
        expr: jostle_store_damaged > 0 or ignoring (name) jostle_stores_damaged > 0
        labels: {severity: critical}
        annotations:
          summary: A store{{ with $labels.name }} named "{{ . }}"{{ end }} on {{ $labels.instance }} is damaged.
          description: >-
            Part of its file cannot be read, and it refuses commits. `jostlectl status`, as root, gives
            the reason. Run `jostlectl store check NAME`, which clears the flag if it passes. Otherwise run
            `jostlectl store restore NAME FILE` with a backup.

      - alert: JostleStoreIncomplete
        expr: jostle_store_incomplete > 0 or ignoring (name) jostle_stores_incomplete > 0
        labels: {severity: critical}
        annotations:
          summary: A store{{ with $labels.name }} named "{{ . }}"{{ end }} on {{ $labels.instance }} has lost synced commits.
          description: >-
            It refuses commits until you decide. `jostlectl status`, as root, says what is missing. Run
            `jostlectl store restore NAME FILE` with a backup, or `jostlectl store accept-loss NAME` to continue
            without those commits.

      # Damaged and incomplete stores are unwritable too, and have their own alerts.
      - alert: JostleStoreUnwritable
        expr: |
          (jostle_store_unwritable > 0 unless jostle_store_damaged + jostle_store_incomplete > 0)
          or ignoring (name) jostle_stores_unwritable > jostle_stores_damaged + jostle_stores_incomplete
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A store{{ with $labels.name }} named "{{ . }}"{{ end }} on {{ $labels.instance }} refuses commits.
          description: >-
            `jostlectl status`, as root, gives the reason. If the disk is full, free some space, and saving
            resumes. Do not restart the daemon first, since that loses the commits that are not on disk.

      # A game's next commit clears the flag, often between two scrapes, so the rule also checks the count.
      - alert: JostleStoreRecovered
        expr: |
          (jostle_store_recovered > 0 or jostle_store_recoveries > min_over_time(jostle_store_recoveries[1h]))
          or ignoring (name)
          (jostle_stores_recovered > 0 or jostle_stores_recoveries > min_over_time(jostle_stores_recoveries[1h]))
        labels: {severity: warning}
        annotations:
          summary: A store{{ with $labels.name }} named "{{ . }}"{{ end }} on {{ $labels.instance }} was recovered after a crash.
          description: >-
            Commits that were not synced may be lost. Find the cause in `journalctl -u jostle`, and run
            `jostlectl store check NAME`. The alert ends after an hour, once a game has committed.

      - alert: JostleStoreUnsavedCommits
        expr: jostle_store_unsaved_age_seconds > 10 or ignoring (name) jostle_stores_unsaved_age_seconds > 10
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A store{{ with $labels.name }} named "{{ . }}"{{ end }} on {{ $labels.instance }} has had unsaved commits for {{ $value | humanizeDuration }}.
          description: >-
            A crash now would lose them. Check the free space and the latency of the disk that holds the
            state directory.

      # Deleting a store lowers the total, which rate() treats as a counter reset and reports as a burst for
      # 5 minutes. Waiting for 10 minutes ignores that burst.
      - alert: JostleStoreConflicts
        expr: rate(jostle_store_conflicts_total[5m]) > 1 or ignoring (name) rate(jostle_stores_conflicts_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A store{{ with $labels.name }} named "{{ . }}"{{ end }} on {{ $labels.instance }} has {{ $value | humanize }} conflicts a second.
          description: >-
            Games compete for the same chunks, or a stopped process holds a claim. `jostlectl store info NAME`
            names the holders.
