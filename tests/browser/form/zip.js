import { execFileSync } from "node:child_process";

const UNZIP = `import io, json, sys, zipfile
archive = zipfile.ZipFile(io.BytesIO(sys.stdin.buffer.read()))
print(json.dumps({name: archive.read(name).decode() for name in archive.namelist()}))`;

/**
 * The text of each file, as Python reads the archive.
 * @param {Buffer} input
 * @returns {Record<string, string>}
 */
export function unzipped(input) {
  return JSON.parse(execFileSync("python3", ["-c", UNZIP], { input, encoding: "utf8" }));
}
