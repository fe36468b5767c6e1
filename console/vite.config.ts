import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  // The content policy admits no `data:` URLs, so nothing is inlined.
  build: { outDir: "../dist/console", emptyOutDir: true, assetsInlineLimit: 0 },
});
