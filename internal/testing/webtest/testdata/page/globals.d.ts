// What the test page's scripts are given.

/** From Go's wasm_exec.js. */
declare class Go {
  argv: string[];
  importObject: WebAssembly.Imports;
  exit: (code: number) => void;
  _resume: () => void;
  run(instance: WebAssembly.Instance): Promise<void>;
}

/** The WebAssembly tests set this when they act as a game. */
declare function obey(command: string, reply: (text: string) => void): void;

interface Uint8ArrayConstructor {
  fromBase64(text: string): Uint8Array;
}
