// A file of events that any number of processes append to.
typedef struct runcore_log runcore_log;

// Gives each event of a log once and in order, through rotations.
typedef struct runcore_follower runcore_follower;

// The finished runs of a log. Keep it: a repeated query parses only what has changed.
typedef struct runcore_history runcore_history;

// Gives a row for each run as it ends.
typedef struct runcore_row_follower runcore_row_follower;

// A file with a row for each call to a model. Keep it: a repeated query parses only what has changed.
typedef struct runcore_ledger runcore_ledger;

// The runs of one folder, shared by any number of processes. A write is durable when it returns.
typedef struct runcore_registry runcore_registry;

// A run that this process owns. After a failed write the change is remembered, and any later write stores it.
typedef struct runcore_run runcore_run;

// A registry, a log and a ledger in one folder or database, which together follow each run to its verdict and cost.
typedef struct runcore_recorder runcore_recorder;

// A recorder's run that this process owns.
typedef struct runcore_recorded_run runcore_recorded_run;

// A recorder's run that this process works for and does not own.
typedef struct runcore_attached_run runcore_attached_run;
