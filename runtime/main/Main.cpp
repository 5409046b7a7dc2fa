#include "runtime/main/Program.h"

extern "C" const sluice_model sluice_linked_model;

int main(int argc, char **argv) { return sluice::runtime::runProgram(sluice_linked_model, argc, argv); }
