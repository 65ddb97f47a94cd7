"""What a verifier says of its limits, of its reviews, and of how far a ratio can move."""

import csv
import io
import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from helpers import run, write_lines

import faceuq
from faceuq import Verifier
from faceuq.datamodules import Folders
from faceuq.report.case import describe
from faceuq.verifier.calibrator import Calibrator, Evidence
from faceuq.verifier.policy import ErrorCurves, Policy, Rule
from faceuq.verifier.recipe import ErrorLimits
from faceuq.verifier.spread import Spread
from faceuq.verifier.verification import Verification


def test_the_limit_holds_for_the_pairs_as_given_and_for_those_at_one_camera():
    torch.manual_seed(0)
    mated = torch.arange(200_000) < 20_000
    llr = 2 * torch.randn(200_000) + 8 * mated - 3
    for lift in (-1, 1):
        at_one_camera = 2 * torch.randn(100_000) - 3 + lift
        curves = ErrorCurves.fit(llr, mated, None, at_one_camera)
        for limit in (1e-4, 1e-3, 2e-2):
            threshold = Policy.within(ErrorLimits(max_fmr=limit), curves).accept.threshold
            rates = [float((each >= threshold).float().mean()) for each in (llr[~mated], at_one_camera)]
            assert 0.5 * limit < max(rates) <= limit


def test_a_limit_that_only_a_ratio_past_the_bound_would_keep_is_not_supported():
    mated = torch.arange(20_000) < 1000
    llr = torch.where(torch.arange(20_000) < 1100, 7.0, -3.0)
    curves = ErrorCurves.fit(llr, mated, None, bounds=(-5, 7))
    assert Policy.within(ErrorLimits(max_fmr=1e-3), curves).accept.threshold is None
    assert Policy.within(ErrorLimits(max_fmr=1e-2), curves).accept.threshold < 7


def test_other_limits_give_the_policy_of_a_fit_with_those_limits(tmp_path, trained, train_faces, capsys):
    def fitted(**limits):
        recognizer = faceuq.load_recognizer("trained", trained)
        return faceuq.fit_verifier(Folders(train_faces), recognizer, steps=20, copies=1, cameras=1, **limits)

    fitted(max_fmr=0.01, max_fnmr=0.2).save(tmp_path / "first")
    change = ["faceuq", "limits", "--verifier", tmp_path / "first", "--max-fmr", 0.05, "--level", 0.9]
    run(*change)
    assert "Nothing was written" in capsys.readouterr().out
    run(*change, "--output", tmp_path / "second")
    assert "for at most 5% false accepts" in capsys.readouterr().out
    first, second = (Verifier.load(tmp_path / name).model.policy for name in ("first", "second"))
    assert first != second == fitted(max_fmr=0.05, max_fnmr=0.2, level=0.9).model.policy
    with pytest.raises(SystemExit, match="between 0 and 1"):
        run(*change, "--max-fnmr", 2)


def test_a_breach_heads_the_verdict_and_every_review_has_a_reason(verifier, faces):
    loaded = Verifier.load(verifier)
    policy = loaded.model.policy
    lax = replace(policy, accept=Rule(limit=1e-3, threshold=0, bound=1e-3))
    breaking, keeping = (
        faceuq.evaluate(Folders(faces), verifier=each, fmr=0.1)
        for each in (Verifier(replace(loaded.model, policy=lax)), loaded.with_limits(max_fmr=1e-7, max_fnmr=1e-7))
    )
    assert breaking.verdict[0].startswith("The verifier breaks its limit on false accepts")
    assert breaking.metrics["policy"]["false_accept"] > breaking.metrics["policy"]["false_accept_limit"] == 1e-3
    assert (breaking.metrics["policy"]["holds"], keeping.metrics["policy"]["holds"]) == (False, True)
    assert keeping.verdict[0].startswith("The recogniser")

    table = breaking.pairs.to_pandas()
    assert (table.reason.notna() == (table.decision == "review")).all()
    assert "weak evidence" in set(table.reason)
    files = sorted(faces.glob("*/*"))
    results = loaded.verify_many(pairwise(files))
    assert {(result.decision == "review", bool(result.reason)) for result in results} == {(True, True), (False, False)}
    assert any("too weak to accept" in result.reason and result.likelihood_ratio for result in results if result.reason)


def test_the_interval_covers_at_its_level_and_widens_where_ratios_move_more():
    def pairs():
        llr, blur = 4 * torch.randn(40_000), torch.rand(40_000)
        return llr, (4 * blur - 2)[None], llr + (0.2 + blur) * torch.randn(40_000)

    torch.manual_seed(0)
    llr, circumstances, again = pairs()
    spread = Spread.fit(llr, circumstances, again, llr > 0, steps=300)
    llr, circumstances, again = pairs()
    low, high = spread(llr, circumstances)
    for chosen, deviation in ((circumstances[0] < -1.6, 0.25), (circumstances[0] > 1.6, 1.15)):
        assert float(((low <= again) & (again <= high))[chosen].float().mean()) == pytest.approx(0.95, abs=0.025)
        assert float((high - low)[chosen].mean()) == pytest.approx(2 * 1.96 * deviation, rel=0.15)


def test_strong_evidence_reaches_the_bound():
    torch.manual_seed(0)
    mated = torch.arange(20_000) < 5000
    scores = 0.07 * torch.randn(20_000) + mated * 0.7 * torch.rand(20_000)
    calibrator = Calibrator.fit(Evidence([scores], []), mated, torch.ones(20_000), (-7, 12.6), steps=300)
    assert float(calibrator(Evidence([torch.tensor([0.8])], []))) == pytest.approx(12.6)


@pytest.mark.parametrize(
    ("low", "ratio", "high", "interval", "estimate"),
    [
        (310, 1234, 5250, "between 310 and 5,200 to 1 for the same person", "1,200 to 1 for the same person"),
        (9e4, 3e6, 3e6, "at least 90,000 to 1 for the same person", "at least 3,000,000 to 1 for the same person"),
        (0.002, 0.002, 0.01, "at least 100 to 1 for different people", "at least 500 to 1 for different people"),
        (0.01, 0.05, 0.4, "between 2.5 and 100 to 1 for different people", "20 to 1 for different people"),
        (0.5, 2, 9, "between 2 to 1 for different people and 9 to 1 for the same person", "2 to 1 for the same person"),
    ],
)
def test_the_interval_leads_and_a_bound_reads_at_least(low, ratio, high, interval, estimate):
    result = Verification("review", 0.5, 0.5, 0.5, ratio, 0.3, 0.04, (0.5, 0.5))
    lines = describe(replace(result, likelihood_ratio_interval=(low, high), likelihood_ratio_bounds=(0.002, 3e6)))
    assert list(lines.items())[1:3] == [("Likelihood ratio", f"{interval} (95% interval)"), ("Best estimate", estimate)]


def test_a_list_of_pairs_has_an_interval_around_each_ratio(tmp_path, verifier, faces, capsys):
    names = [str(file.relative_to(faces)) for file in sorted(faces.glob("*/*"))]
    listing = write_lines(tmp_path / "p.csv", "reference,probe", *map(",".join, zip(names, names[2:], strict=False)))
    run("faceuq", "verify", "--pairs", listing, "--root", faces, "--verifier", verifier)
    rows = [row for row in csv.DictReader(io.StringIO(capsys.readouterr().out)) if row["likelihood_ratio"]]
    low, ratio, high = np.array(
        [[row[f"likelihood_ratio{end}"] for row in rows] for end in ("_low", "", "_high")], float
    )
    assert ((low <= ratio) & (ratio <= high) & (low < high)).all()
    lowest, highest = map(math.exp, Verifier.load(verifier).model.calibrator.bounds.tolist())
    assert [row["at_least"].lower() == "true" for row in rows] == [each in (lowest, highest) for each in ratio]
