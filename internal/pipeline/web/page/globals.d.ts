// What the page's scripts are given.

declare const settings: Settings;

/** From Go's wasm_exec.js. */
declare class Go {
  importObject: WebAssembly.Imports;
  exit: (code: number) => void;
  run(instance: WebAssembly.Instance): Promise<void>;
}

interface Navigator {
  readonly deviceMemory?: number;
}
