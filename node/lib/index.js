'use strict';

const { RuncoreError } = require('./errors.js');
const { History } = require('./history.js');
const { Ledger } = require('./ledger.js');
const { EventLog, Follower } = require('./log.js');
const { Recorder } = require('./recorder.js');
const { Registry } = require('./registry.js');

module.exports = { EventLog, Follower, History, Ledger, Recorder, Registry, RuncoreError };
