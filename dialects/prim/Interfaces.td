// What passes may ask of a primitive, so that they need no lists of ops.
#ifndef SLUICE_PRIM_INTERFACES
#define SLUICE_PRIM_INTERFACES

include "mlir/IR/OpBase.td"

def Prim_Primitive : OpInterface<"Primitive"> {
  let cppNamespace = "::sluice::prim";
  let description = "An op that computes one tensor from tensors and sizes.";
  let methods = [InterfaceMethod<"What it takes to compute the result.", "::sluice::prim::Work", "getWork">];
}

def Prim_View : OpInterface<"View"> {
  let cppNamespace = "::sluice::prim";
  let description = "Each element of the result is one of `input`, found by arithmetic on its indices alone.";
  let methods = [
    InterfaceMethod<"Whether the result shows every element of the input.", "bool", "showsAll", (ins), "", "return true;">,
  ];
}

def Prim_Contraction : OpInterface<"Contraction"> {
  let cppNamespace = "::sluice::prim";
  let description = "Each element of the result is a sum of products of the first two operands' elements.";
  let methods = [
    InterfaceMethod<"The element types of the factors and of the sums.", "::sluice::prim::ContractionTypes", "getTypes",
                    (ins), "", [{
      auto getElement = [](::mlir::Value tensor) { return ::mlir::cast<::mlir::ShapedType>(tensor.getType()).getElementType(); };
      return {getElement($_op->getOperand(0)), getElement($_op->getOperand(1)), getElement($_op->getResult(0))};
    }]>,
  ];
}

#endif
