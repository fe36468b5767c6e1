import react from "@vitejs/plugin-react";
import { defaultClientConditions, defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  // The Markdown parser's build for browsers decodes `&amp;` through `innerHTML`, which Trusted Types forbid.
  resolve: { conditions: ["worker", ...defaultClientConditions] },
  // The content policy admits no `data:` URLs, so nothing is inlined. The script is one file on purpose: a part that
  // is loaded later would be missing once the gateway has stalled or been upgraded.
  build: { outDir: "../dist/console", emptyOutDir: true, assetsInlineLimit: 0, chunkSizeWarningLimit: 700 },
});
