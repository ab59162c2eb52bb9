// This file ends in .mjs because the server embeds and serves every .js file in this directory.

import js from "@eslint/js";

const TEXT_ONLY = "Text reaches the page only as text nodes; build it with dom.js.";
const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc",
  "createContextualFragment", "parseFromString", "write", "writeln"];

export default [
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc checks for undefined names, and it knows the browser globals.
      "curly": "error",
      "eqeqeq": "error",
      "max-len": ["error", { code: 100 }],
      "no-eval": "error",
      "no-new-func": "error",
      "no-restricted-properties": [
        "error",
        ...MARKUP_SINKS.map((property) => ({ property, message: TEXT_ONLY })),
      ],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "semi": "error",
    },
  },
];
