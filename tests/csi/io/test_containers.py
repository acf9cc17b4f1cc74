"""Files as users save them must read as the clean array, or be refused by name."""

import pickle
import re

import h5py
import numpy as np
import pytest
import sigmf
from safetensors.numpy import save_file
from scipy.io import loadmat, savemat
from support import noise, to_frequency

from mimolink.csi.io.output import writing_csi
from mimolink.csi.io.source import CsiSource
from mimolink.errors import InvalidInputError


def planes(csi, axis):
    return np.stack([csi.real, csi.imag], axis)


def save_v73(path, csi):
    stored = np.empty(csi.shape[::-1], [("real", "f8"), ("imag", "f8")])
    stored["real"], stored["imag"] = csi.real.T, csi.imag.T
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("H", data=stored).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_hdf5(path, csi):
    with h5py.File(path, "w") as file:
        file["run/channels"], file["run/time"], file["carrier"] = csi, np.arange(len(csi)), 3.5e9
        file["latest"], file["gone"] = h5py.SoftLink("/run"), h5py.SoftLink("/nowhere")


def cell(values):
    values = list(values)
    elements = np.empty((1, len(values)), object)
    for at, value in enumerate(values):
        elements[0, at] = value
    return elements


def structs(csi):
    return np.array([(h, "label", 10.0) for h in csi], [("H", "O"), ("name", "O"), ("snr", "O")])


def column_major(csi):
    return np.ascontiguousarray(csi.T, complex).view([("real", "f8"), ("imag", "f8")])


def save_v73_cell(path, csi):
    """MATLAB keeps a cell as references into a hidden group."""
    with h5py.File(path, "w", userblock_size=512) as file:
        struct = file.create_group("run")
        elements = [
            file.create_dataset(f"#refs#/{9 - at}", data=column_major(h))
            for at, h in enumerate(csi)
        ]
        references = np.array([[element.ref] for element in elements], h5py.ref_dtype)
        classes = [(element, "double") for element in elements] + [
            (struct, "struct"),
            (struct.create_dataset("H", data=references), "cell"),
            (struct.create_dataset("names", data=np.ones((5, 2, 3), np.uint16)), "char"),
        ]
        for item, name in classes:
            item.attrs["MATLAB_class"] = np.bytes_(name)


def octave_variable(parent, name, kind, value=None):
    """As Octave 7's `save -hdf5` lays it out."""
    group = parent.create_group(name)
    group.attrs["OCTAVE_NEW_FORMAT"], group["type"] = np.uint8(1), np.bytes_(kind)
    return (
        group.create_group("value") if value is None else group.create_dataset("value", data=value)
    )


def save_octave_cell(path, csi):
    with h5py.File(path, "w") as file:
        fields = octave_variable(file, "s", "scalar struct")
        octave_variable(fields, "names", "string", np.ones((5, 2, 3), np.int8))
        elements = octave_variable(fields, "H", "cell")
        elements["dims"] = [len(csi), 1]
        for at, h in enumerate(csi):
            octave_variable(elements, f"_{at}", "complex matrix", column_major(h))


def save_compound(path, csi):
    with h5py.File(path, "w") as file:
        file["H"] = csi.view([("re", "f4"), ("im", "f4")])


VARIANTS = {
    "clean.npy": np.save,
    "wide.npy": lambda path, csi: np.save(path, csi.astype(">c16")),
    "fortran.npy": lambda path, csi: np.save(path, np.asfortranarray(csi)),
    "planes.npy": lambda path, csi: np.save(path, planes(csi, 1)),
    "planes-last.npy": lambda path, csi: np.save(path, planes(csi, -1).astype(">f8")),
    "planes-first.npy": lambda path, csi: np.save(path, planes(csi, 0)),
    "offset.npy": lambda path, csi: np.save(path, planes(csi, 1).astype(float) + 0.5),
    "fields.npy": lambda path, csi: np.save(path, csi.view([("I", "f4"), ("Q", "f4")])),
    "offset-parts.npz": lambda path, csi: np.savez(
        path, reH=csi.real + np.float64(0.5), imH=csi.imag + np.float64(0.5)
    ),
    "settings.npz": lambda path, csi: np.savez_compressed(path, h=csi, fc=1.0, about={"a": 1}),
    "parts.npz": lambda path, csi: np.savez(path, H_imag=csi.imag, H_real=csi.real),
    "DATA_Htestin.MAT": lambda path, csi: savemat(
        path, {"HT": planes(csi, 1).reshape(len(csi), -1).astype(float) + 0.5}, appendmat=False
    ),
    "v5.mat": lambda path, csi: savemat(
        path, {"x": csi, "note": "text", "f": np.arange(9.0), "pos": np.ones((3, 5))}
    ),
    "struct.mat": lambda path, csi: savemat(path, {"run": {"H": csi, "fc": 3.5e9}}),
    "v73.mat": save_v73,
    "nested.h5": save_hdf5,
    "cell.mat": lambda path, csi: savemat(path, {"H": cell(csi)}),
    "cell-of-batches.mat": lambda path, csi: savemat(
        path, {"H": cell(filter(len, (csi[:3], csi[3:])))}
    ),
    "struct-array.mat": lambda path, csi: savemat(path, {"s": structs(csi)}),
    "structs-in-cells.mat": lambda path, csi: savemat(
        path, {"bs": cell([{"user": cell({"channel": h, "loc": np.ones(3)} for h in csi)}])}
    ),
    "deep.mat": lambda path, csi: savemat(path, {"s": {"channel": {"H": csi}, "fc": 3.5e9}}),
    "v73-cell.mat": save_v73_cell,
    "octave-cell.mat": save_octave_cell,
    "compound.h5": save_compound,
    "complex.safetensors": lambda path, csi: save_file({"h": csi, "snr": np.ones(3)}, path),
    "planes.safetensors": lambda path, csi: save_file({"h": planes(csi, -1)}, path),
}


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("name", VARIANTS)
def test_every_variant_reads_as_the_clean_array(tmp_path, indoor, name, count):
    VARIANTS[name](tmp_path / name, indoor[:count])
    csi = CsiSource.open(tmp_path / name).read()
    assert csi.dtype == np.complex64
    np.testing.assert_allclose(csi, indoor[:count], atol=1e-7)


@pytest.mark.parametrize("name", ["clean.npy", "planes.npy", "v5.mat", "v73.mat"])
def test_a_frequency_response_is_recognised(tmp_path, indoor, name):
    response = to_frequency(indoor[:4], 200)
    VARIANTS[name](tmp_path / name, response)
    source = CsiSource.open(tmp_path / name)
    assert source.axes == ("sample", "subcarrier", "antenna")
    np.testing.assert_array_equal(source.read(), response)


def test_the_benchmarks_frequency_files(tmp_path, indoor):
    response = to_frequency(indoor[:3], 257)[:, :125]
    savemat(tmp_path / "f.mat", {"HF_all": response.mT.reshape(3, 4000)})
    np.testing.assert_array_equal(CsiSource.open(tmp_path / "f.mat").read(), response)


def test_several_arrays_are_listed_and_a_flag_settles_it(tmp_path, indoor):
    np.savez(tmp_path / "two.npz", up=indoor[:2], down=indoor[2:5])
    with pytest.raises(
        InvalidInputError, match=r"up \(2, 32, 32\).*down \(3, 32, 32\).*--variable"
    ):
        CsiSource.open(tmp_path / "two.npz")
    assert len(CsiSource.open(tmp_path / "two.npz", "down")) == 3


@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinite"), (1e60, "too large")]
)
def test_a_bad_sample_is_named(tmp_path, indoor, value, cause):
    csi = indoor.astype(complex)
    csi[317, 3, 4] = value
    np.save(tmp_path / "drive.npy", csi)
    with pytest.raises(InvalidInputError, match=f"sample 317 of drive.npy holds .*{cause}"):
        list(CsiSource.open(tmp_path / "drive.npy").blocks())


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((0, 32, 32), complex), "empty"),
        (np.ones((3, 32, 32)), "not complex"),
        (np.ones((3, 2, 32, 2)), "more than one axis"),
        (noise(7), "not CSI"),
        (np.array([["a"]]), "dtype"),
        (noise(1, 32, 32).astype(complex) * 1e-60, "too small"),
    ],
)
def test_what_is_not_csi_is_refused(array, cause):
    with pytest.raises(InvalidInputError, match=cause):
        CsiSource.of(array).read()


@pytest.mark.parametrize("name", ["clean.npy", "settings.npz", "v5.mat", "v73.mat", "nested.h5"])
def test_a_cut_file_is_refused(tmp_path, indoor, name):
    VARIANTS[name](path := tmp_path / name, indoor[:4])
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InvalidInputError, match=name):
        CsiSource.open(path).read()


def test_nothing_is_unpickled(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    np.save(tmp_path / "a.npy", np.array([[Touch()]]))
    np.savez(tmp_path / "a.npz", h=np.array([[Touch()]]))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InvalidInputError):
            CsiSource.open(tmp_path / name)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    "others",
    [
        {"H": cell(noise(3, 8, 8))},
        {"HT": np.ones((3, 2048))},
        {"planes": np.ones((3, 2, 8, 8))},
        {"G_re": np.ones((8, 8)), "G_im": np.ones((8, 8))},
    ],
)
def test_nothing_that_could_be_the_csi_is_passed_over(tmp_path, indoor, others):
    savemat(tmp_path / "a.mat", {"h": indoor[0], **others})
    with pytest.raises(InvalidInputError, match="--variable") as refusal:
        CsiSource.open(tmp_path / "a.mat")
    assert all(f"{name} " in str(refusal.value) for name in ("h", *others))


def test_nor_is_a_large_pickle_or_a_second_array(tmp_path, indoor):
    np.savez(tmp_path / "a.npz", h=indoor[0], everything=cell(indoor[:4]))
    with pytest.raises(InvalidInputError, match=r"everything \(an object"):
        CsiSource.open(tmp_path / "a.npz")
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, indoor[0])
        np.save(file, indoor[1])
    with pytest.raises(InvalidInputError, match="one after another"):
        CsiSource.open(tmp_path / "a.npy")


def test_a_variable_is_named_by_its_path_or_a_pattern(tmp_path, indoor):
    savemat(tmp_path / "a.mat", {"s": {"channel": {"H": indoor[:2], "G": indoor[2:5]}}})
    for name in ("s.channel.H", "s/channel/H"):
        np.testing.assert_array_equal(CsiSource.open(tmp_path / "a.mat", name).read(), indoor[:2])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for at in range(12):
            file[f"ue{at}/H"] = indoor[at]
    np.testing.assert_array_equal(CsiSource.open(tmp_path / "a.h5", "/ue3/H").read(), indoor[3:4])
    source = CsiSource.open(tmp_path / "a.h5", variable="ue*/H")
    np.testing.assert_array_equal(source.read(), indoor[:12])


def test_a_cells_element_is_one_sample_even_if_it_is_real_zeros(tmp_path):
    csi = noise(3, 2, 8, 24)
    csi[0] = 0
    savemat(tmp_path / "a.mat", {"H": cell([csi[0].real, *csi[1:]])})
    np.testing.assert_array_equal(
        CsiSource.open(tmp_path / "a.mat", axes="deepmimo").read(), csi.mT
    )
    savemat(tmp_path / "a.mat", {"H": cell([csi[1], np.empty((0, 0))])})
    with pytest.raises(InvalidInputError, match=r"element 2 of a\.mat is empty"):
        CsiSource.open(tmp_path / "a.mat", axes="deepmimo")


def test_a_folder_of_samples_is_read_in_natural_order(tmp_path, indoor):
    response = to_frequency(indoor[:12], 64)
    for at, sample in enumerate(response):
        np.save(tmp_path / f"sample_{at}.npy", sample.T)
    with pytest.raises(InvalidInputError, match="--axes antenna,subcarrier"):
        CsiSource.open(tmp_path)
    for axes, steps in (("antenna,subcarrier", None), ("time,antenna,subcarrier", 12)):
        source = CsiSource.open(tmp_path, axes=axes)
        np.testing.assert_array_equal(source.read(3, 11), response[3:11])
        np.testing.assert_array_equal(source.arrangement.restore(response), response.mT)
        assert source.arrangement.steps == steps


def test_a_folder_of_batches_is_one_batch_unless_it_mixes_shapes(tmp_path, indoor):
    for at, batch in enumerate((indoor[:2], indoor[2:4], indoor[4])):
        np.save(tmp_path / f"{at}.npy", batch)
    source = CsiSource.open(tmp_path)
    np.testing.assert_array_equal(source.arrangement.restore(source.read()), indoor[:5])
    np.save(tmp_path / "3.frequency.npy", to_frequency(indoor[:2], 32))
    with pytest.raises(InvalidInputError, match=r"mixes shapes.*3\.frequency\.npy"):
        CsiSource.open(tmp_path)


@pytest.fixture
def capture(indoor):
    return np.ascontiguousarray(np.rint(to_frequency(indoor[:6], 64) * 9000))


@pytest.mark.parametrize(
    ("name", "part", "options"),
    [
        ("a.sc16", "<i2", {"shape": "6,64,32"}),
        ("a.cfile", "<f4", {"shape": "-1,64,32"}),
        ("a.bin", "<i2", {"shape": "6x64x32", "dtype": "int16"}),
    ],
)
def test_raw_values_are_read_given_their_shape(tmp_path, capture, name, part, options):
    capture.view(np.float32).astype(part).tofile(tmp_path / name)
    np.testing.assert_array_equal(CsiSource.open(tmp_path / name, **options).read(2), capture[2:])
    for shape in (None, "5,64,32", "-1,60,32", "64,32"):
        with pytest.raises(InvalidInputError, match="--shape"):
            CsiSource.open(tmp_path / name, **options | {"shape": shape})


@pytest.mark.parametrize(
    ("datatype", "part", "channels"), [("ci16_le", "<i2", 1), ("cf32_be", ">f4", 32)]
)
def test_sigmf(tmp_path, capture, datatype, part, channels):
    capture.view(np.float32).astype(part).tofile(data := tmp_path / "a.sigmf-data")
    about = {"core:datatype": datatype, "core:num_channels": channels}
    recording = sigmf.SigMFFile(data_file=data, global_info=about)
    recording.tofile(tmp_path / "a.sigmf-meta")
    archives = ("b.sigmf", "c.sigmf.gz", "d.sigmf.xz", "e.sigmf.zip")
    for name in archives:
        recording.tofile(tmp_path / name)
    for name in ("a.sigmf-meta", "a.sigmf-data", *archives):
        source = CsiSource.open(tmp_path / name, shape="-1,64,32")
        np.testing.assert_array_equal(source.read(1, 5), capture[1:5])


@pytest.mark.parametrize(("name", "part", "zero"), [("a.cs8", "i1", 0), ("a.cu8", "u1", 127.5)])
def test_eight_bit_captures(tmp_path, capture, name, part, zero):
    parts = np.rint(capture.view(np.float32) * 100 / abs(capture).max() + zero)
    parts.astype(part).tofile(tmp_path / name)
    source = CsiSource.open(tmp_path / name, shape="-1,64,32")
    np.testing.assert_array_equal(source.read(), (parts - zero).view(np.complex64))


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"# Created by Octave 7.3.0\n# name: H\n", "save -v7"),
        (b"Octave-1-L\0", "save -v7"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n<!DOCTYPE html>", "web page"),
        (pickle.dumps(np.ones(3)), "pickle"),
    ],
)
def test_a_lookalike_is_named(tmp_path, content, advice):
    (tmp_path / "a.mat").write_bytes(content)
    with pytest.raises(InvalidInputError, match=advice):
        CsiSource.open(tmp_path / "a.mat")


@pytest.mark.parametrize("zipped", [True, False])
def test_a_torch_file_is_refused_with_a_line_that_converts_it(
    tmp_path, monkeypatch, indoor, zipped
):
    torch = pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    torch.save(torch.from_numpy(indoor[:2]), "a.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(InvalidInputError, match="pickle") as refusal:
        CsiSource.open("a.pt")
    exec(re.search('python -c "(.*)"', str(refusal.value))[1])
    np.testing.assert_array_equal(CsiSource.open("csi.npy").read(), indoor[:2])


def test_tensors_of_every_kind(tmp_path, indoor):
    torch = pytest.importorskip("torch")
    from safetensors.torch import save_file  # noqa: PLC0415

    tensor = torch.tensor(indoor[:3], requires_grad=True)
    np.testing.assert_array_equal(CsiSource.of(tensor).read(), indoor[:3])
    np.testing.assert_array_equal(CsiSource.of(list(tensor)).read(), indoor[:3])
    np.testing.assert_array_equal(CsiSource.of(tensor.conj()).read(), indoor[:3].conj())
    short = torch.view_as_real(tensor).bfloat16()
    save_file({"h": short.detach()}, tmp_path / "a.safetensors")
    for source in (CsiSource.of(short), CsiSource.open(tmp_path / "a.safetensors")):
        np.testing.assert_allclose(source.read(), indoor[:3], rtol=2**-8)


def benchmark_rows(csi):
    return planes(csi, 1).reshape(len(csi), -1).astype(float)


@pytest.mark.parametrize("scenario", ["indoor", "outdoor"])
def test_the_benchmarks_offset_is_found_in_any_one_sample(request, scenario):
    for csi in request.getfixturevalue(scenario)[:100, None]:
        np.testing.assert_allclose(CsiSource.of(benchmark_rows(csi) + 0.5).read(), csi, atol=1e-7)


def test_a_blank_row_stays_blank_and_spares_the_others(indoor):
    rows = benchmark_rows(indoor[:40]) + 0.5
    rows[:20] = 0
    csi = CsiSource.of(rows).read()
    assert not csi[:20].any()
    np.testing.assert_allclose(csi[20:], indoor[20:40], atol=1e-7)


def test_any_other_offset_is_refused(indoor, outdoor):
    rows = benchmark_rows(outdoor[:40]) * 0.8
    low, high = rows.min(1, keepdims=True), rows.max(1, keepdims=True)
    response = planes(to_frequency(indoor[:4], 64), -1)
    for values in (rows + 0.47, (rows - low) / (high - low), response + 0.5, indoor + (0.5 + 0.5j)):
        with pytest.raises(InvalidInputError, match="offset"):
            CsiSource.of(values)


def test_complex_values_have_no_offset(indoor):
    response = to_frequency(indoor[:8], 64)
    response[0] = 0.5 + 0.5j
    np.testing.assert_array_equal(CsiSource.of(response).read(), response)


@pytest.mark.parametrize("name", ["a.npy", "a.angle-delay.1x32x1.npy", "a.mat"])
def test_a_written_file_states_its_axes_and_panel_until_it_is_saved_again(tmp_path, name):
    csi = noise(3, 2, 13, 32)  # which says nothing of its axes
    with writing_csi(path := tmp_path / name, 3) as writer:
        writer.stated = {"axes": "sample,time,subcarrier,antenna", "panel": "2x8x2"}
        writer.write(csi)
    source = CsiSource.open(path)
    assert (len(source), source.arrangement.steps, source.layout.panel) == (6, 2, (2, 8, 2))
    assert CsiSource.open(path, panel="2x4x4", domain="frequency").layout.panel == (2, 4, 4)
    assert CsiSource.open(path, domain="angle-delay", panel="1x13x1").layout.antennas == 13
    np.testing.assert_array_equal(loadmat(path)["csi"] if "mat" in name else np.load(path), csi)
    if name == "a.mat":
        savemat(path, {"csi": csi})
        with pytest.raises(InvalidInputError, match="--axes"):
            CsiSource.open(path)


def test_a_name_states_what_no_flag_does(tmp_path):
    np.save(path := tmp_path / "a.deepmimo.2x4x1.npy", noise(3, 2, 8, 24))
    layout = CsiSource.open(path).layout
    assert (layout.shape, layout.panel) == ((2, 24, 8), (2, 4, 1))
    assert CsiSource.open(path, domain="angle-delay").layout.shape == (2, 8, 24)


def test_collected_files_are_never_doubted(tmp_path):
    csi = noise(3, 64, 1) * np.ones(32, np.complex64)
    np.save(path := tmp_path / "collected-v1-1-1.frequency.npy", csi)
    np.testing.assert_array_equal(CsiSource.open(path).read(), csi)
