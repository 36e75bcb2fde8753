/* runcore: an agent harness's run registry, event logs, merge verdicts, history and spend, in plain JSON files.
 * C99 or C++; link with -lcore. Generated from ffi/src by `UPDATE_HEADER=1 cargo test -p runcore-ffi`.
 *
 * Arguments
 *   Inputs come before the output, which is called `out` and is untouched when a call fails. Strings are UTF-8 and end
 *   in a NUL. Options, queries and filters are JSON objects with the keys of the Node API, and NULL gives the defaults.
 *   Any other NULL is an error unless the function says otherwise. No pointer is kept after a call. Times are epoch
 *   milliseconds. Calls block.
 *
 * Ownership
 *   A `T *` that you get through `out` is yours, until you give it to the `_free` function of its type. Those take NULL.
 *   Handles and answers are independent of each other and can be freed in any order. All that an answer points to
 *   lives as long as the answer, and none of it may be changed. Later versions may add fields at the end of a struct,
 *   so never make one yourself, except for runcore_str and runcore_steps. In a struct, a string that is not known has
 *   NULL as its `data`, and a number that is not known is NaN.
 *
 * Errors
 *   A call that can fail returns a runcore_status, and runcore_last_error() then tells the thread more. A damaged line
 *   is no failure: it is listed in the answer's `skipped`. A bug of ours is RUNCORE_INTERNAL, and never unwinds into you.
 *
 * Threads
 *   Any number of threads may use a handle or an answer at once through functions that take it as `const`. The others,
 *   which are a follower's calls and each `_free`, need it to themselves. A large read uses threads of its own, and they
 *   end with the call. Only a recorder on a database keeps a thread, until it is closed. No signal handler is installed.
 *
 * fork and dlclose
 *   In a forked child, a call on an inherited handle fails with RUNCORE_CLOSED. The child should `exec`, or free every
 *   inherited registry, recorder and run: that leaves the parent's runs alone, but until then they count as alive even
 *   if the parent dies. The child can make new handles, unless another thread was inside runcore at the fork. `dlclose`
 *   is safe, and leaves the code mapped for the threads that have used it. On Windows, do not unload the DLL.
 */
