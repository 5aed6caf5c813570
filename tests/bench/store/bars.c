/* What jostle promises of its store, judged against this run. */
#include <math.h>

#include "tests/bench/store/land.h"
#include "tests/bench/store/study.h"

const char *const store_claims[STORE_BAR_COUNT] = {
    [BAR_REGION] = "begin and end of a region of 100,000: at most one frame of swarm 100,000",
    [BAR_TABLE] = "the same: at least 20 times as fast as SQLite in memory with an R*Tree",
    [BAR_STORE_SIZE] = "the same in a store of 10 million: within 20% of that in a store of 1 million",
    [BAR_RESTING] = "a resting entity: at most 1.5 times its payload",
    [BAR_CHURN] = "steady churn: memory grows by under 5% from the first third to the last",
    [BAR_IMPORT] = "during an import of a million rows, another region's commit waits under 100 ms",
};

struct judgement store_bar_judge(enum store_bar bar, const struct store_study *study) {
    if (!study->ran) return conclude(VERDICT_NOT_JUDGED, "no run of the study store");
    if (!study->is_standard)
        return conclude(VERDICT_NOT_JUDGED, "it ran with other agents, frames, substeps or solver");
    const double small_ms = study->small.median_ms, large_ms = study->large.median_ms;
    const double early_mib = (double)study->early_churn_bytes / (1 << 20),
                 late_mib = (double)study->late_churn_bytes / (1 << 20);
    switch (bar) {
    case BAR_REGION:
        return conclude(verdict_of(small_ms <= study->swarm_ms), "%.2f times, %.2f against %.2f ms",
                        small_ms / study->swarm_ms, small_ms, study->swarm_ms);
    case BAR_TABLE:
        return conclude(verdict_of(study->peer_ms >= 20 * small_ms), "%.0f times, %.2f against %.0f ms",
                        study->peer_ms / small_ms, small_ms, study->peer_ms);
    case BAR_STORE_SIZE:
        return conclude(verdict_of(fabs(large_ms / small_ms - 1) <= 0.2), "%.2f times, %.2f against %.2f ms",
                        large_ms / small_ms, large_ms, small_ms);
    case BAR_RESTING:
        return conclude(verdict_of(fmax(study->memory_bytes, study->file_bytes) <= 1.5 * PAYLOAD_BYTES),
                        "%.2f times its %d bytes in memory, and %.2f times on disk",
                        study->memory_bytes / PAYLOAD_BYTES, PAYLOAD_BYTES,
                        study->file_bytes / PAYLOAD_BYTES);
    case BAR_IMPORT:
        return conclude(verdict_of(study->importing.worst_end_ms < 100),
                        "%.1f ms at worst, in %u commits over %.1f s", study->importing.worst_end_ms,
                        study->importing.lap_count, study->importing.import_s);
    default:
        return conclude(verdict_of(late_mib < 1.05 * early_mib), "from %.1f to %.1f MiB", early_mib,
                        late_mib);
    }
}
