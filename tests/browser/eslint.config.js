// Paths are from the project's root, where `npm run lint` runs eslint.
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" },
  },
  { files: ["tests/browser/**/*.js"], languageOptions: { globals: globals.node } },
];
