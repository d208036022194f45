from facestream.evaluation.error_rate_text import format_error_rate_table
from facestream.evaluation.error_rates import estimate_error_rates, estimate_group_error_rates
from facestream.evaluation.metrics import OutcomeCounts


def test_table_has_each_groups_rates_and_marks_small_samples():
    counts_by_label = {
        label: OutcomeCounts(mated_probe_count=2, true_positive_count=2) for label in range(30)
    }
    counts_by_label[30] = OutcomeCounts(impostor_probe_count=3, false_positive_count=3)
    lines = format_error_rate_table(
        estimate_error_rates(counts_by_label.values()),
        estimate_group_error_rates(counts_by_label, {"a": list(range(30))}),
    )
    # 1 - 0.025 ** (1 / 30) is 11.6%.
    assert [" ".join(line.split()) for line in lines] == [
        "group rate 95% interval errors probes people",
        "FNIR overall 0.0% 0.0% to 11.6% 0 60 30",
        "FNIR a 0.0% 0.0% to 11.6% 0 60 30",
        "FPIR overall 100.000% 2.500% to 100.000% 3 3 1 too little data: under 30 people",
        "FPIR a - - 0 0 0 too little data: under 30 people",
    ]
