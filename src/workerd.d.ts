// What workerd has, and the type declarations for Node.js 20 and ES2024 do not. Code that the
// command runs must not use these.

interface Uint8Array {
  toHex(): string;
  toBase64(): string;
}

interface Uint8ArrayConstructor {
  fromHex(hex: string): Uint8Array<ArrayBuffer>;
  fromBase64(base64: string): Uint8Array<ArrayBuffer>;
}

declare module "zlib" {
  function zstdCompressSync(
    data: Uint8Array,
    options: { params: Record<number, number>; pledgedSrcSize: number },
  ): Buffer;
  function zstdDecompressSync(data: Uint8Array): Buffer;
  namespace constants {
    const ZSTD_c_compressionLevel: number;
    const ZSTD_c_checksumFlag: number;
  }
}
