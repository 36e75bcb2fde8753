'use strict';

/** Throws if a drop-in is given an option that it does not know. A later revision of its package may rely on it.
 * @param {string} call @param {Record<string, unknown>} unknown what is left once the known options are taken out */
function refuseUnknown(call, unknown) {
  const name = Object.keys(unknown).find((key) => unknown[key] !== undefined);
  if (name !== undefined) throw new TypeError(`${call}: runcore does not know the option ${JSON.stringify(name)}`);
}

module.exports = { refuseUnknown };
