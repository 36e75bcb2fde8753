'use strict';

const { BudgetError, RuncoreError } = require('./errors.js');
const { History } = require('./history.js');
const { Ledger } = require('./ledger.js');
const { EventLog, Follower } = require('./log.js');
const { Recorder } = require('./recorder.js');
const { Registry } = require('./registry.js');

module.exports = { BudgetError, EventLog, Follower, History, Ledger, Recorder, Registry, RuncoreError };
