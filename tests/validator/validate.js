// Prints, as JSON, the Khronos validator's errors and warnings for each GLB named on the command line.
import { readFile } from "node:fs/promises";
import validator from "gltf-validator";

const found = {};
for (const path of process.argv.slice(2)) {
  const report = await validator.validateBytes(new Uint8Array(await readFile(path)));
  found[path] = report.issues.messages.filter(message => message.severity <= 1);
}
console.log(JSON.stringify(found));
