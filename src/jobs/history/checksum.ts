import { crc32 } from 'node:zlib';

/** A checksum and the JSON that it covers, since a changed digit would still parse. */
export function sealed(value: unknown): string {
  const json = JSON.stringify(value);
  return `${crc32(json)} ${json}`;
}

/** The value that was sealed. Throws if the text is damaged. */
export function opened(text: string): unknown {
  const json = text.slice(text.indexOf(' ') + 1);
  if (text !== `${crc32(json)} ${json}`) throw new SyntaxError('The checksum does not match');
  return JSON.parse(json);
}
