import { build } from "esbuild";

const shared = { bundle: true, minify: true, outdir: "dist", logLevel: "warning" };

await Promise.all([
  build({ ...shared, entryPoints: ["src/extension.ts"], platform: "node", external: ["vscode"] }),
  build({ ...shared, entryPoints: { webview: "webview/main.tsx" }, loader: { ".ttf": "file" } }),
]);
