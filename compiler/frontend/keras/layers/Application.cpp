#include "compiler/frontend/keras/layers/Application.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

Argument Application::find(ArrayRef<StringRef> names, size_t position) const {
  asked.insert_range(names);
  for (StringRef name : names)
    if (call.layer.isOperation && call.config[name])
      return {.literal = call.config[name]};
  for (StringRef name : names)
    if (const Argument &given = call.argument(name, position);
        given.value.tensor || given.literal || !given.items.empty())
      return given;
  return {};
}

void Application::refuseUnread() const {
  auto check = [&](StringRef name, Config value) {
    bool isPolicy = name == "dtype" && value.isObject();
    if (value && !isPolicy && (!value.isFlag() || value.flag()) && !asked.contains(name))
      call.fail("its argument '" + name + "' is not supported");
  };
  for (const auto &[name, argument] : call.arguments.named)
    check(name, argument.literal);
  for (StringRef name : call.layer.isOperation ? call.config.keys() : SmallVector<StringRef>())
    check(name, call.config[name]);
}

Type Application::findElement() const {
  Outputs tensors = call.inputs;
  for (const Argument &argument : llvm::make_second_range(call.arguments.named))
    tensors.append(listTensors(argument));
  for (const Masked &tensor : tensors)
    if (tensor.tensor.element().isFloat())
      return tensor.tensor.element();
  auto isFraction = [](const Argument &argument) { return std::fmod(argument.literal.number(), 1) != 0; };
  return tensors.empty() || llvm::any_of(call.arguments.positional, isFraction)
             ? call.element
             : tensors.back().tensor.element();
}

Tensor Application::toTensor(const Argument &argument, Type element) const {
  if (argument.value.tensor)
    return convert(argument.value.tensor, element);
  if (!listTensors(argument).empty())
    return emit("Pack", llvm::map_to_vector(argument.items, [&](const Argument &item) {
                  return Operand(toTensor(item, element));
                }));
  bool isTensor = argument.literal["class_name"].text() == "__tensor__";
  return makeLiteral(call.writer, isTensor ? argument.literal["config"]["value"] : argument.literal, element);
}

Tensors Application::list() const {
  Tensors tensors;
  for (const Argument &item : find({"xs", "x", "values"}, 0).items)
    tensors.push_back(toTensor(item, findElement()));
  return tensors.empty() ? Tensors{first()} : tensors;
}

} // namespace sluice::keras
