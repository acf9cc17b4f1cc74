// CSI feedback from Node.js, built from the .proto files alone.
//   npm install && node feedback.js [HOST:PORT] [PROMETHEUS_URL]
// Outside the repository, set PROTO_DIR to a copy of its proto folder.
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const [address = "127.0.0.1:50051", prometheus] = process.argv.slice(2);
const includeDirs = [process.env.PROTO_DIR ?? fileURLToPath(new URL("../../proto", import.meta.url))];
const { v1 } = grpc.loadPackageDefinition(loadSync("mimolink/v1/ue.proto", { includeDirs })).mimolink;
const ue = new v1.UeService(address, grpc.credentials.createInsecure());

// One sample of 32 angles by 32 taps, as real and imaginary float32: a single path, at tap 1.
const values = new Float32Array(32 * 32 * 2);
values[2 * (20 * 32 + 1)] = 1;
const csi = { dtype: "D_TYPE_COMPLEX64", shape: [1, 32, 32], data: Buffer.from(values.buffer) };

const { outcome } = await promisify(ue.feedbackCsi.bind(ue))({ report: { csi } });
console.log(`${outcome.codec}: ${outcome.bitsPerSample} bits, NMSE ${outcome.nmseDb.toFixed(1)} dB`);
ue.close();

if (prometheus) await sleep(6000); // for its next scrape
const latency = "sum by (le) (mimolink_request_duration_seconds_bucket{method='FeedbackCsi'})";
for (const query of prometheus ? [`histogram_quantile(0.5, ${latency})`, "mimolink_nmse_db"] : []) {
  const reply = await fetch(`${prometheus}/api/v1/query?${new URLSearchParams({ query })}`);
  for (const { metric, value } of (await reply.json()).data.result) {
    console.log(metric.codec ? `NMSE of ${metric.codec}, dB:` : "median latency, s:", value[1]);
  }
}
