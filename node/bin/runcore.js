#!/usr/bin/env node
'use strict';
// The command is written in Rust, and the addon holds it.

try {
  process.exitCode = require('../lib/native.js').native.main(process.argv.slice(2));
} catch (error) {
  console.error(`runcore: ${/** @type {Error} */ (error).message}`);
  process.exitCode = 2;
}
