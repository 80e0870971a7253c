/**
 * @typedef {{lineage: string, number: number}} Generation
 *   Orders the lives of one `Peer`, which picks a random lineage and numbers its joins from 1.
 */

/**
 * Whether the first life is known to have begun before the second.
 * @param {Generation | null} a @param {Generation | null} b
 */
export const precedes = (a, b) =>
  a !== null && b !== null && a.lineage === b.lineage && a.number < b.number;
