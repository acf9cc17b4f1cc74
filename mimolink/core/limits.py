"""The most that one sample, request or image may hold. docs/api.md lists these."""

MIB = 2**20

MESSAGE_BYTES = 40 * MIB
TENSOR_BYTES = 32 * MIB  # in a request, or in its reply
BATCH = 4096

ANTENNAS = 256
UE_ANTENNAS = 16
SUBCARRIERS = 4096  # or taps
SAMPLE_VALUES = 2**20
MODEL_TAPS = 256
BITS = 2**15
PREDICTED_PERIODS = 16
UPLINK_SYMBOLS = 4096  # in one report
GRAPH_BYTES = 512 * MIB  # of an imported ONNX file, with its weights

REQUEST_TILES = 2048
IMAGE_PIXELS = 64_000_000
IMAGE_SIDE = 2**15
SAMPLES_PER_SYMBOL = 64
MODEM_ANTENNAS = 8
BURST_SAMPLES = 2**27  # over all antennas
SNR_DB = 100  # either way
