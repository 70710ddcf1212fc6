import pytest
from study.report.html_tools import (
    ARM,
    COVARIATE,
    FAST_OPTIONS,
    LONG_NAME,
    make_clinical_table,
    make_trial_table,
)

import flowps


@pytest.fixture(scope="session")
def evaluation():
    signatures = {"</script> $known$": ["G2", "-G20"]}
    return flowps.evaluate(
        make_clinical_table(), covariates=[COVARIATE], signatures=signatures, **FAST_OPTIONS
    )


@pytest.fixture(scope="session")
def validation():
    model = flowps.fit(make_clinical_table(), covariates=[COVARIATE], jobs=1)
    return flowps.validate(model, make_clinical_table(seed=1, prefix="ZQX"))


@pytest.fixture(scope="session")
def pooled_evaluation():
    tables = [make_clinical_table(40, seed, f"ZQ{seed}") for seed in range(3)]
    return flowps.evaluate(tables, signatures={"known": ["G2"]}, **FAST_OPTIONS)


@pytest.fixture(scope="session")
def trial_evaluation():
    """A response score with every optional analysis."""
    return flowps.evaluate(
        make_trial_table(),
        covariates=["age", "stage"],
        signatures={LONG_NAME: ["G2"]},
        survival="os_months,os_event",
        treatment=f"arm={ARM}",
        panel_size=8,
        **FAST_OPTIONS,
    )


@pytest.fixture(scope="session")
def survival_evaluation():
    return flowps.evaluate(make_trial_table(), time="os_months", event="os_event", **FAST_OPTIONS)


@pytest.fixture(scope="session")
def survival_validation():
    model = flowps.fit(make_trial_table(), time="os_months", event="os_event", jobs=1)
    options = {"signatures": {"known": ["-G2"]}, "treatment": f"arm={ARM}", "subgroups": "stage"}
    return flowps.validate(model, make_trial_table(seed=1, prefix="ZQX"), horizon=12, **options)


@pytest.fixture(params=["evaluation", "validation", "pooled_evaluation"])
def result(request):
    return request.getfixturevalue(request.param)
