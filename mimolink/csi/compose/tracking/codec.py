"""The codec with memory. Each report is an update, or an intra report through another codec.

    intra:  0, its number (3 bits), the other codec's codeword
    update: 1, its number (3 bits), check bits, the scrambled update

Number 0 starts a sequence, and needs no memory. Later numbers count 1 to 7, round and round, and
the check bits count the rounds. A receiver with another memory descrambles an update to random
bits, which are seldom a codeword. The UE sends whichever kind is nearer the clean channel.
"""

import hashlib
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mimolink.core.arrays import IntArray
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec, Cost, Step
from mimolink.csi.codecs.nesting import SLOT_BITS, Periodic, Tracked
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.quantity import Precoders
from mimolink.csi.coding.arithmetic import Bits
from mimolink.csi.coding.bitstream import BitFields, Packed, bytes_for, pack_bits, unpack_bits
from mimolink.csi.compose.tracking.alignment import Alignment
from mimolink.csi.compose.tracking.basis import LONGEST
from mimolink.csi.compose.tracking.fixed_point import energy
from mimolink.csi.compose.tracking.frames import ChannelFrames, Frames, PrecoderFrames
from mimolink.csi.compose.tracking.memory import MOTIONS, Frame, Memory
from mimolink.csi.compose.tracking.search import best_update, passed_noise
from mimolink.csi.compose.tracking.syntax import read_or_write_update
from mimolink.csi.signal.clean_error import clean_error
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.nmse import nmse_ratios
from mimolink.csi.signal.precoders import mean_sgcs
from mimolink.csi.signal.prediction import Predictor
from mimolink.errors import InvalidInputError, OutOfStepError
from mimolink.runtime.cpu_only import on_cpu

TRACKER = "track-2"  # changes whenever the meaning of an update's bits does
NUMBER_BITS = 3
ROUND = 2**NUMBER_BITS - 1
PREFIX = BitFields([1, NUMBER_BITS])
PREFIX_BITS = 1 + NUMBER_BITS
BITS_PER_CHECK_BIT, MOST_CHECK_BITS = 32, 16
ROUND_BITS = 4  # of the check: any more are from the digest of the memory
SEED_STEP = 2.0**-6  # at unit norm
SEED_MARGIN = 1e-6  # from a tie: far more than a coefficient differs between CPUs
PATIENCE = 16  # updates, after which an intra report is tried again
RETRY_PERIOD = 5  # of updates, while precoders, which are quick to code, keep going intra
CLEAR_LEAD = 0.8  # an update's loss, over that of the last intra report tried
JUMP = 1.5  # an update's loss, over the last report's
MOST_PREDICTION_ERROR = 0.4  # as a share of the frame
OBJECT_BYTES = 2**13  # of a state, beside its large arrays
HYSTERESIS = 0.01  # the share of the prediction's error that a change of motion must save


@dataclass(frozen=True, eq=False)
class State:
    memory: Memory
    alignment: Alignment | None
    # The rest is the encoder's alone.
    shared: bool = True  # whether every CPU has certainly built this very memory
    loss: float = 0
    intra_loss: float = 0  # when one was last tried
    untried: int = 0  # reports since then
    intra_run: int = 0  # the intra reports in a row


class Trial(NamedTuple):
    step: Step
    loss: float  # the error against the clean channel, plus the input's noise
    prediction_error: float = 1  # as a share of the frame


class TrackingCodec(Codec):
    """It serves the one layout and budget that `intra` was planned for."""

    def __init__(self, intra: Plan, bits: int) -> None:
        codec, header = self.intra = intra
        if header.is_tracked:
            raise InvalidInputError("these codewords name the tracker twice.")
        if getattr(header.quantity, "rank", None) == "auto" or header.target_nmse_db is not None:
            raise InvalidInputError("tracking needs a fixed --rank and --bits, and no target NMSE.")
        if bits < PREFIX_BITS + header.bits:
            raise InvalidInputError(f"{header.codec} makes no tracked reports of {bits} bits.")
        self.own_header = replace(header, nesting=Tracked(TRACKER, header.as_nested), bits=bits)
        self.quantity, self._bits = header.quantity, bits
        self.name, self.id = codec.name, self.own_header.model_id
        self._frames = _frames(codec, header)
        self._check_bits = min(max(bits // BITS_PER_CHECK_BIT, 1), MOST_CHECK_BITS)
        self._fields = BitFields([1, NUMBER_BITS, self._check_bits])
        self._room = bits - PREFIX_BITS - self._check_bits

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        return self._bits

    def pack(self, csi: Csi, header: Header) -> Packed:
        """Each sample starts a sequence."""
        return np.concatenate([self.pack_next(one[None], header, None).packed for one in csi])

    def unpack(self, packed: Packed, header: Header) -> Csi:
        """Of reports that each start a sequence. A `Receiver` decodes the others."""
        if not starts_sequence(packed):
            raise _not_begun()
        return self.intra.codec.unpack(self._intra_payload(packed), self.intra.header)

    def cost(self, header: Header) -> Cost:
        seconds, chunk, pool, *_ = self.intra.cost
        return Cost(seconds, chunk, pool)

    def pack_next(self, csi: Csi, header: Header, state: State | None) -> Step:
        state = state if state and state.shared else None
        precoders = self.quantity if isinstance(self.quantity, Precoders) else None
        ideal = precoders.ideal(csi, header.layout) if precoders else csi
        noise = float(self.quantity.noise(csi, header.layout, header.snr_db)[0])
        run = state.intra_run if state and precoders else 0
        is_due = run < 2 or run % RETRY_PERIOD == 0
        update = self._try_update(ideal, noise, state) if state and is_due and ideal.any() else None
        if state and update and _is_clearly_better(update, state):
            return _with_losses(update, state.intra_loss, state.untried + 1)
        intra = self._try_intra(csi, noise, state)
        return _with_losses(update if update and update.loss < intra.loss else intra, intra.loss, 0)

    def unpack_next(self, packed: Packed, header: Header, state: State | None) -> Step:
        bits = unpack_bits(packed, self._bits)
        is_update, number, check = self._fields.from_bits(bits)[0].tolist()
        if not is_update and not number:
            state = None
        elif state is None:
            raise _not_begun()
        elif number != _next_number(state) or (is_update and check != self._check(state)):
            raise _out_of_step()
        if not is_update or not state:
            return self._after_intra(self._intra_payload(packed), state)
        payload = _scrambled(bits[0, -self._room :], state.memory)
        return self._after_update(packed, *_read_update(payload, state.memory), state)

    def _intra_payload(self, packed: Packed) -> Packed:
        own = self.intra.header.bits
        return pack_bits(unpack_bits(packed, PREFIX_BITS + own)[:, PREFIX_BITS:], own)

    def _try_intra(self, csi: Csi, noise: float, state: State | None) -> Trial:
        codec, header = self.intra
        packed, (error,), (passed,) = codec.pack_scored(csi, header)
        return Trial(self._after_intra(packed, state), noise + clean_error(error, noise, passed))

    def _try_update(self, ideal: Csi, noise: float, state: State) -> Trial | None:
        memory, variances = state.memory, state.memory.variances(self._room)
        target, aligning = self._frames.aligned(
            ideal, memory, variances, state.alignment, self._room
        )
        motion = _best_motion(target, memory)
        integers = np.concatenate([[0, motion - memory.motion], aligning])
        errors, variance = (target - memory.prediction(motion)).ravel(), noise / target.size
        if not (found := best_update(errors, variance, integers, variances, memory, self._room)):
            return None
        payload, points = found
        prefix = self._fields.to_bits(np.array([[1, _next_number(state), self._check(state)]]))
        packed = pack_bits(np.hstack([prefix, _scrambled(payload, memory)[None]]), self._bits)
        step = self._after_update(packed, integers, points, state)
        passed = passed_noise(errors, points, variance)
        loss = noise + clean_error(self._error(ideal, step.recovered), noise, passed)
        return Trial(step, loss, energy(errors))

    def _after_intra(self, payload: Packed, state: State | None) -> Step:
        """The other codec's floats differ between CPUs, so they are rounded to seed the memory."""
        (codec, header), frames = self.intra, self._frames
        with on_cpu():  # a GPU's differ by more, and the two ends may have different devices
            recovered, number = codec.unpack(payload, header), _next_number(state)
        response, level = frames.unit_response(recovered)
        alignment = frames.first_alignment(level, state.alignment if state else None)
        levels = frames.to_frame(response) / SEED_STEP
        seed = np.rint(levels)
        margin = SEED_STEP * (0.5 - abs((levels - seed).view(float)).max())
        memory = state.memory if state else Memory.empty(frames.shape, frames.alignments)
        shared = bool(margin > SEED_MARGIN and seed.any())
        bits = [PREFIX.to_bits(np.array([[0, number]])), unpack_bits(payload, header.bits)]
        run = state.intra_run + 1 if state else 0
        later = State(memory.seeded(SEED_STEP * seed), alignment, shared, intra_run=run)
        return Step(pack_bits(np.hstack(bits), self._bits), recovered, later)

    def _after_update(
        self, packed: Packed, integers: IntArray, points: IntArray, state: State
    ) -> Step:
        alignment = self._frames.realigned(state.alignment, integers[2:], state.memory)
        memory, frame = state.memory.updated(integers, points)
        later = State(memory, alignment)
        return Step(packed, self._frames.report(frame, alignment), later)

    def _error(self, ideal: Csi, recovered: Csi) -> float:
        if isinstance(self.quantity, Precoders):
            return float(1 - mean_sgcs(ideal, recovered.reshape(ideal.shape))[0])
        return float(nmse_ratios(ideal, recovered)[0])

    def _check(self, state: State) -> int:
        rounds = (state.memory.reports - 1) // ROUND
        return (rounds + (state.memory.digest << ROUND_BITS)) % (1 << self._check_bits)


def starts_sequence(packed: Packed) -> bool:
    """Whether these tracked reports need no earlier ones."""
    return not PREFIX.unpack(packed).any()


def state_key(state: Any) -> int:
    """A mask for the next report's CRC, on which only ends that are in step agree."""
    return state.memory.digest + state.memory.reports if isinstance(state, State) else 0


def warm_tracking(plan: Plan) -> None:
    """Compile the tracker's loops, which only a second report reaches."""
    csi, state = np.ones((1, *plan.header.layout.shape), np.complex64), None
    for _ in range(2):
        state = plan.codec.pack_next(csi, plan.header, state).state


def state_bytes(header: Header) -> int:
    """The most that one end holds between two reports."""
    if not header.is_tracked:
        return 0
    layout, quantity = header.layout, header.quantity
    if isinstance(header.nesting, Periodic):
        return sum(Predictor.state_bytes(layout, slot) for slot in range(2**SLOT_BITS))
    length = quantity.bands(layout) if isinstance(quantity, Precoders) else layout.length
    bases = sum(size**2 for size in (length, layout.antennas) if size <= LONGEST)
    return 28 * math.prod(quantity.shape(layout)) + 16 * bases + OBJECT_BYTES


def _frames(codec: Codec, header: Header) -> Frames:
    if isinstance(header.quantity, Precoders):
        return PrecoderFrames(header.layout, header.quantity)
    correction = codec.calibration.for_layout(header.layout) if codec.calibration else None
    return ChannelFrames(header.layout, correction)


def _next_number(state: State | None) -> int:
    return (state.memory.reports - 1) % ROUND + 1 if state else 0


def _scrambled(payload: Bits, memory: Memory) -> Bits:
    """Its own inverse."""
    seed = f"{memory.reports} {memory.digest}".encode()
    key = np.frombuffer(hashlib.shake_128(seed).digest(bytes_for(len(payload))), np.uint8)
    return payload ^ np.unpackbits(key, count=len(payload))


def _read_update(payload: Bits, memory: Memory) -> tuple[IntArray, IntArray]:
    """Its integers and points. Bits that the encoder would not write for those are refused."""
    variances, spreads = memory.variances(len(payload)), memory.integer_spreads
    integers, points = np.zeros(len(spreads), np.int64), np.zeros((len(variances), 2), np.int64)
    read_or_write_update(payload, True, integers, spreads, points, variances)
    again = np.zeros_like(payload)
    length = read_or_write_update(again, False, integers, spreads, points, variances)
    if length > len(payload) or not np.array_equal(again, payload):
        raise _out_of_step()
    return integers, points


def _not_begun() -> OutOfStepError:
    return OutOfStepError(
        "this report builds on earlier ones, which have not been decoded here. Decode a "
        "UE's reports in order from the first, on one stream, or have the UE restart."
    )


def _out_of_step() -> OutOfStepError:
    return OutOfStepError(
        "this report does not follow the last one that was decoded here: one was lost, late, "
        "repeated or damaged. Have the UE restart."
    )


def _is_clearly_better(update: Trial, state: State) -> bool:
    """Whether an update is so good that no intra report need be tried."""
    steady = update.loss < JUMP * state.loss and update.prediction_error < MOST_PREDICTION_ERROR
    return steady and state.untried < PATIENCE and update.loss < CLEAR_LEAD * state.intra_loss


def _with_losses(sent: Trial, intra_loss: float, untried: int) -> Step:
    state = replace(sent.step.state, loss=sent.loss, intra_loss=intra_loss, untried=untried)
    return sent.step._replace(state=state)


def _best_motion(target: Frame, memory: Memory) -> int:
    parts = np.stack([memory.estimate, memory.velocity, target]).reshape(3, -1)
    weights = np.column_stack([MOTIONS, -np.ones(len(MOTIONS))])
    errors = np.vecdot(weights, weights @ (parts.conj() @ parts.T).real)
    errors[memory.motion] *= 1 - HYSTERESIS
    return int(errors.argmin())
