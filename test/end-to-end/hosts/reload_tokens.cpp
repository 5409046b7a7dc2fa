// Loads a library, calls its tokenizers and unloads it, three times. It prints the number of tokens of each
// call.
#include <sluice.hpp>

#include <dlfcn.h>
#include <iostream>

static void tokenize(void *library, const char *entry) {
  sluice_string text = {"two doors", 9};
  sluice::Model model(reinterpret_cast<sluice_api_function *>(dlsym(library, "sluice_model_api")));
  std::cout << model.call(entry, {{"x", {&text, {1}}}})[0].size() << '\n';
}

int main(int count, char **arguments) {
  for (int round = 0; round < 3; ++round) {
    void *library = dlopen(arguments[1], RTLD_NOW);
    if (!library) {
      std::cerr << dlerror() << '\n';
      return 1;
    }
    for (int entry = 2; entry < count; ++entry)
      tokenize(library, arguments[entry]);
    dlclose(library);
    if (dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD))
      return 1;
  }
}
