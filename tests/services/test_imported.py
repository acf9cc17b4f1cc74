"""An imported network in the commands and the services."""

import json

import numpy as np
import pytest
from autoencoders import Autoencoder, peak_images
from support import cli, eventually, nmse_db, run, serve_pair

import mimolink
from mimolink.errors import InvalidInputError
from trainer.csi.recipe import CsiRecipe
from trainer.csi.train import train_csi

pytestmark = pytest.mark.usefixtures("catalogue")


def test_it_rolls_out_falls_back_and_is_in_the_tables(tmp_path, indoor):
    """On channels near a subspace, which a linear network codes far better than paths."""
    rng = np.random.default_rng(0)
    csi = np.tensordot(rng.normal(size=(400, 12)), indoor[:12, :, :8], 1).astype(np.complex64)
    np.save(data := tmp_path / "site.angle-delay.npy", csi)
    graphs = Autoencoder(peak_images(csi), 16, 0.5).save(tmp_path, batch=1, external=True)
    (models := tmp_path / "models").mkdir()

    with serve_pair(f"--models={models}") as (ue, bs), mimolink.Link(ue.address) as link:
        results = cli("import-model", *graphs, data, "--out", models / "own", "--default")
        assert (results["network_axes"], results["offset"]) == ("part,angle,delay", 0.5)
        full = results["held_out"][-1]
        assert full["bits"] == 12 + 8 * 16
        assert full["float_nmse_db"] == pytest.approx(full["nmse_db"], abs=0.5)
        assert full["nmse_db"] < full["default_db"] - 10
        for file in tmp_path.glob("*coder.*"):  # the folder stands alone
            file.unlink()
        for service in (ue, bs):
            eventually(lambda s=service: s.metric("mimolink_model_info", id=results["id"]) == 1)

        eventually(lambda: link.feedback(csi[:1], bits=140, domain="angle-delay").codec == "own")
        familiar = link.feedback(csi, bits=140, domain="angle-delay")
        assert (familiar.codec, familiar.bits_per_sample) == ("own", 140)
        assert nmse_db(csi, familiar.csi) == pytest.approx(full["nmse_db"], abs=1)
        others = indoor[100:104, :, :8]
        assert link.feedback(others, bits=140, domain="angle-delay").codec == "paths"
        assert link.feedback(csi[:4], "own", rank=1, domain="angle-delay").sgcs > 0.99
        with link.track("own", bits=140, domain="angle-delay") as track:
            assert max(track.feedback(csi[0]).nmse_db for _ in range(3)) < -25

    listed = {model["name"]: model for model in cli("models", "--models", models)["models"]}
    assert listed["own"]["nmse_db"]["140"] == pytest.approx(full["nmse_db"])
    cli("report", "--data", data, "--samples", 8, "--models", models, "--out", tmp_path / "report")
    tables = json.loads((tmp_path / "report/report.json").read_text())["csi_data"]
    for table in ("full_budget", "by_ratio", "by_bits"):
        assert "own" in {row["codec"] for row in tables[table]}
    with pytest.raises(InvalidInputError, match="its kind is imported"):
        train_csi(CsiRecipe(data=data, start_from=str(models / "own"), out=tmp_path / "tuned"))
    refused = run("mimolink", "import-model", *graphs, data, "--out", models / "own")
    assert refused.returncode and "already holds a model" in refused.stderr
