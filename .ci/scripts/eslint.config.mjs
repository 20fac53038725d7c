import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", // TypeScript knows the globals, and those that one script gives to the next
      "no-unused-vars": ["error", { vars: "local" }],
      eqeqeq: ["error", "smart"],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-throw-literal": "error",
      "prefer-const": ["error", { ignoreReadBeforeAssign: true }],
    },
  },
  { ignores: ["internal/dev/inspector/**"], languageOptions: { sourceType: "script" } },
];
