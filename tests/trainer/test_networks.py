import math

import pytest
import torch

from mimolink.errors import MimolinkError
from mimolink.models.folder import SHIPPED, ModelFolder
from mimolink.models.manifest import CsiSpec
from trainer.export import export, round_weights, stored_weights
from trainer.layers import Attention
from trainer.muon import Muon
from trainer.recipes import CsiRecipe, ImageRecipe
from trainer.settings import Schedule, TransNetSettings, VitMimoSettings
from trainer.transnet import TransNet
from trainer.vit_mimo import VitMimo


@pytest.mark.parametrize(
    ("ratio", "published"), [(4, 35.65), (8, 34.60), (16, 34.08), (32, 33.82), (64, 33.69)]
)
def test_the_paper_preset_has_the_papers_flops(ratio, published):
    recipe = CsiRecipe(out="x", preset="paper")
    spec = CsiSpec(antennas=32, taps=32, values=2048 // ratio, beams=recipe.beams)
    assert TransNet(spec, recipe.part(TransNetSettings)).flops() / 1e6 == pytest.approx(
        published, abs=0.011
    )


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("transnet-*")), ids=lambda path: path.name)
def test_shipped_models_take_at_most_a_quarter_of_those(path):
    manifest = ModelFolder.open(path).manifest
    assert TransNet(manifest.spec, TransNetSettings(**manifest.network)).flops() <= 34e6 / 4


def test_the_papers_vit_mimo_has_about_13_million_weights_and_learns_in_all():
    network = VitMimo(ImageRecipe(out="x", preset="paper").part(VitMimoSettings))
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(13e6, rel=0.03)
    network(torch.rand(2, 32, 32, 3), torch.rand(2, 2), torch.randn(2, 2, 256, 2)).backward()
    assert all(weight.grad is not None for weight in network.parameters() if weight.requires_grad)


@pytest.mark.parametrize("masked", [False, True])
def test_attention_is_torchs_own(masked):
    attention, tokens = Attention(16, 4, masked), torch.randn(3, 5, 16)
    heads = (
        layer(tokens).view(3, 5, 4, 4).transpose(1, 2)
        for layer in (attention.query, attention.key, attention.value)
    )
    mixed = torch.nn.functional.scaled_dot_product_attention(*heads, is_causal=masked)
    torch.testing.assert_close(
        attention(tokens), attention.output(mixed.transpose(1, 2).flatten(2))
    )


def test_the_schedule_is_the_papers_warm_up_cosine():
    schedule = Schedule(rate=2, warm_up=0.2, epochs=10, minutes=1)
    rates = [schedule.rate_at(progress) for progress in (0.1, 0.2, 0.4, 1)]
    assert rates == pytest.approx([1, 2, 1 + math.cos(math.pi / 4), 0])
    assert (schedule.progress(5, 6), schedule.progress(1, 45)) == (0.5, 0.75)


def test_export_keeps_the_weights_and_refuses_a_graph_that_differs():
    class Unexportable(torch.nn.Linear):
        def forward(self, values):
            return super().forward(values) + (not torch.onnx.is_in_onnx_export())

    def example(count):
        return {"values": torch.randn(count, 4)}

    round_weights(network := torch.nn.Sequential(torch.nn.Linear(4, 2)))
    torch.testing.assert_close(
        stored_weights(export(network, example, "out")), dict(network.state_dict()), atol=0, rtol=0
    )
    with pytest.raises(MimolinkError, match="differs from torch"):
        export(Unexportable(4, 2).eval(), example, "out")


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 0), (torch.float32, 0.05)])
@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_steps_as_torchs_own(shape, dtype, tolerance):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = start.clone(), start.clone()
    optimisers = [
        Muon([{"params": [ours], "lr": 0.01}], dtype),
        torch.optim.Muon([theirs], 0.01, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        ours.grad = theirs.grad = torch.randn(shape)
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - theirs).norm() <= tolerance * (start - theirs).norm()
