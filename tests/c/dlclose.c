// dlclose LIBRARY: a thread loads the library, uses it, unloads it and exits, many times over. It is not linked in.

#define _XOPEN_SOURCE 700

// The work is done inside the assertions.
#undef NDEBUG

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <runcore.h>
#include <stdio.h>

// Enough for a query to use threads of its own.
enum { RUNS = 60000 };

#define LOAD(pointer, name) assert((*(void **)&pointer = dlsym(library, name)))

static void *use(void *path) {
  runcore_status (*history_new)(const char *, runcore_history **);
  runcore_status (*summarise)(const runcore_history *, const char *, runcore_summary **);
  void (*history_free)(runcore_history *), (*summary_free)(runcore_summary *);
  void *library = dlopen(path, RTLD_NOW);
  assert(library);
  LOAD(history_new, "runcore_history_new");
  LOAD(summarise, "runcore_history_summary");
  LOAD(history_free, "runcore_history_free");
  LOAD(summary_free, "runcore_summary_free");

  runcore_history *history;
  runcore_summary *summary;
  assert(history_new("events.jsonl", &history) == RUNCORE_OK && summarise(history, NULL, &summary) == RUNCORE_OK);
  assert(summary->total->runs == RUNS);
  summary_free(summary);
  history_free(history);
  assert(dlclose(library) == 0);
  return NULL;
}

int main(int argc, char **argv) {
  FILE *log = fopen("events.jsonl", "w");
  assert(argc == 2 && log);
  for (int i = 0; i < RUNS; i++) fprintf(log, "{\"ts\":%d,\"source\":\"qa\",\"type\":\"run_end\",\"run\":%d}\n", i, i);
  assert(fclose(log) == 0);
  for (int round = 0; round < 50; round++) {
    pthread_t thread;
    assert(pthread_create(&thread, NULL, use, argv[1]) == 0 && pthread_join(thread, NULL) == 0);
  }
  return 0;
}
