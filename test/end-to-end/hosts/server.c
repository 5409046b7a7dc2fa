/* Does to a shared library what a server might. The argument chooses what. */
#include "calls.h"

#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

static const char kLibrary[] = "./libserver.so";

static void *openLibrary(void) {
  void *library = dlopen(kLibrary, RTLD_NOW);
  sluice_api_function *getApi = NULL;
  CHECK(library != NULL);
  *(void **)&getApi = dlsym(library, "sluice_model_api");
  api = getApi(SLUICE_API_VERSION);
  return library;
}

static sluice_instance *create(int64_t timeout) {
  sluice_options options = SLUICE_DEFAULT_OPTIONS;
  sluice_instance *model = NULL;
  options.threads = 3;
  options.timeout_ms = timeout;
  CHECK(api->create(&options, &model) == SLUICE_OK);
  return model;
}

static void passWrongArguments(void) {
  sluice_instance *model = create(0);
  float numbers[2 * COLUMNS] = {0};
  const sluice_tensor good = {.data = numbers, .dtype = SLUICE_FLOAT32, .rank = 2, .shape = {1, COLUMNS}};
  sluice_tensor wrong[9];
  sluice_tensor y = {0};
  for (int index = 0; index < 9; ++index)
    wrong[index] = good;
  wrong[0].data = NULL;
  wrong[1].data = (char *)numbers + 1;
  wrong[2].dtype = SLUICE_INT32;
  wrong[3].dtype = -77;
  wrong[4].rank = 1 << 30;
  wrong[5].rank = -1;
  wrong[6].shape[0] = -1;
  wrong[7].shape[0] = INT64_MAX / 2;
  wrong[8].device_type = SLUICE_DEVICE_CUDA;
  for (int index = 0; index < 9; ++index) {
    CHECK(call(model, SCALE, wrong[index], &y) == SLUICE_INVALID_ARGUMENT);
    CHECK(api->set(model, "total", &wrong[index]) == SLUICE_INVALID_ARGUMENT);
  }
  const sluice_tensor *noInput = NULL;
  sluice_tensor *output = &y;
  sluice_tensor overlapping = {.data = numbers, .capacity = sizeof numbers};
  sluice_string noText = {NULL, 3};
  const sluice_status statuses[] = {
      call(NULL, SCALE, good, &y),
      call(model, SCALE, good, NULL),
      call(model, SCALE, good, &overlapping),
      call(model, (enum Entry)99, good, &y),
      call(model, SPELL, (sluice_tensor){.data = &noText, .dtype = SLUICE_STRING}, &y),
      api->call(model, -1, NULL, NULL),
      api->call(model, SCALE, NULL, &output),
      api->call(model, SCALE, &noInput, &output),
      api->create(NULL, NULL),
      api->reset(NULL),
      api->cancel(NULL),
      api->save(NULL, "saved"),
      api->save(model, NULL),
      api->restore(model, NULL),
      api->get(model, NULL, &y),
      api->get(model, "total", NULL),
      api->set(model, NULL, &good),
      api->set(model, "total", NULL),
      api->create_container(NULL, NULL),
      api->reset_container(NULL),
  };
  for (size_t index = 0; index < sizeof statuses / sizeof *statuses; ++index)
    check(statuses[index] == SLUICE_INVALID_ARGUMENT, "a status", (int)index);
  api->release(NULL);
  api->destroy(NULL);
  CHECK(!api->entry(-1) && !api->variable(-1) && !y.data && callEach(model) == SLUICE_OK);
  api->destroy(model);
}

static atomic_int untilFailure;
static atomic_int blocks;

static void *allocate(void *user, size_t bytes, size_t alignment) {
  if (untilFailure-- == 0)
    return NULL;
  ++blocks;
  return memalign(alignment, bytes);
}

static void release(void *user, void *memory) {
  --blocks;
  free(memory);
}

static sluice_status useAll(sluice_instance *model) {
  sluice_tensor value = {0};
  sluice_status status = callEach(model);
  status = status ? status : api->save(model, "saved/model");
  status = status ? status : api->reset(model);
  status = status ? status : api->restore(model, "saved");
  status = status ? status : api->get(model, "total", &value);
  status = status ? status : api->set(model, "total", &value);
  api->release(&value);
  return status;
}

static void failEachAllocation(void) {
  sluice_options options = SLUICE_DEFAULT_OPTIONS;
  options.threads = 3;
  options.allocator = (sluice_allocator){allocate, release, NULL};
  int failures = 0;
  for (int first = 0; untilFailure <= 0; ++first) {
    sluice_instance *model = NULL;
    untilFailure = first;
    sluice_status status = api->create(&options, &model);
    status = status ? status : useAll(model);
    CHECK(status == SLUICE_OK || status == SLUICE_RESOURCE_EXHAUSTED);
    CHECK(status == SLUICE_OK || !model || useAll(model) == SLUICE_OK);
    failures += status != SLUICE_OK;
    api->destroy(model);
    CHECK(blocks == 0);
  }
  CHECK(failures > 20);
}

static atomic_int hasEnded;

static void *loopUntilCancelled(void *model) {
  CHECK(doubleUp(model, 0) == SLUICE_CANCELLED);
  hasEnded = 1;
  return NULL;
}

static void stopEndlessLoops(void) {
  sluice_instance *model = create(20);
  CHECK(doubleUp(model, 0) == SLUICE_DEADLINE_EXCEEDED && scale(model, 1) == SLUICE_OK);
  api->destroy(model);
  model = create(0);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, loopUntilCancelled, model) == 0);
  while (!hasEnded)
    CHECK(usleep(1000) == 0 && api->cancel(model) == SLUICE_OK);
  pthread_join(thread, NULL);
  CHECK(callEach(model) == SLUICE_OK);
  api->destroy(model);
}

static void useAfterForks(void) {
  sluice_instance *model = create(0);
  for (int round = 0; round < 20; ++round) {
    int status = -1;
    CHECK(callEach(model) == SLUICE_OK);
    if (fork() == 0) {
      CHECK(round % 2 || callEach(model) == SLUICE_OK);
      api->destroy(model);
      _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
  }
  api->destroy(model);
}

static int countItems(const char *path) {
  int count = 0;
  DIR *folder = opendir(path);
  CHECK(folder != NULL);
  while (readdir(folder))
    ++count;
  closedir(folder);
  return count;
}

static void reload(void *library) {
  int files = countItems("/proc/self/fd");
  long pages = 0;
  for (int round = 0; round < 300; ++round) {
    sluice_instance *model = create(0);
    CHECK(callEach(model) == SLUICE_OK && lookUp(model, 9) == SLUICE_INVALID_ARGUMENT);
    api->destroy(model);
    CHECK(dlclose(library) == 0 && !dlopen(kLibrary, RTLD_NOW | RTLD_NOLOAD));
    library = openLibrary();
    pages = round == 50 ? measureResidentMemory() : pages;
  }
  CHECK(measureResidentMemory() < pages + 128 && countItems("/proc/self/fd") == files);
  /* A thread that has been joined may be listed a little longer. */
  while (countItems("/proc/self/task") > 3)
    usleep(1000);
}

static void keepTheHostsSettings(void) {
  const unsigned roundsUpAndTraps = (_mm_getcsr() | _MM_ROUND_UP) & ~_MM_MASK_DIV_ZERO & ~_MM_EXCEPT_MASK;
  sigset_t blocked;
  for (int number = 1; number < 32; ++number)
    signal(number, number == SIGALRM ? SIG_DFL : exit);
  _mm_setcsr(roundsUpAndTraps);
  openLibrary();
  sluice_instance *model = create(0);
  CHECK(useAll(model) == SLUICE_OK && lookUp(model, 9) == SLUICE_INVALID_ARGUMENT);
  api->destroy(model);
  CHECK(_mm_getcsr() == roundsUpAndTraps && sigprocmask(SIG_BLOCK, NULL, &blocked) == 0);
  for (int number = 1; number < 32; ++number) {
    int isOurs = number != SIGALRM && number != SIGKILL && number != SIGSTOP;
    CHECK(!sigismember(&blocked, number) && (!isOurs || signal(number, SIG_DFL) == exit));
  }
}

int main(int argc, char **argv) {
  alarm(120);
  if (strcmp(argv[1], "settings") == 0) {
    keepTheHostsSettings();
    return 0;
  }
  void *library = openLibrary();
  if (strcmp(argv[1], "arguments") == 0)
    passWrongArguments();
  else if (strcmp(argv[1], "allocations") == 0)
    failEachAllocation();
  else if (strcmp(argv[1], "loops") == 0)
    stopEndlessLoops();
  else if (strcmp(argv[1], "forks") == 0)
    useAfterForks();
  else if (strcmp(argv[1], "reloads") == 0)
    reload(library);
  else
    return 2;
  return 0;
}
