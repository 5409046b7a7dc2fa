// Prints the tokens of its argument. It has its own C++ library and RE2, beside those inside the model.
#include "tokens.h"

#include <re2/re2.h>
#include <sluice.hpp>

#include <iostream>

int main(int, char **arguments) {
  std::string text = arguments[2];
  RE2::GlobalReplace(&text, "_+", " ");
  sluice_string string = {text.data(), static_cast<int64_t>(text.size())};
  try {
    sluice::Model model(tokens_api);
    sluice::Outputs outputs = model.call(arguments[1], {{"x", {&string, {1}}}});
    for (size_t index = 0; index < outputs[0].size(); ++index)
      std::cout << outputs[0].data<int32_t>()[index] << ' ';
  } catch (const sluice::Error &error) {
    std::cout << error.what();
  }
}
