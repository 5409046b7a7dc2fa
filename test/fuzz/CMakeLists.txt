add_library(FuzzedParsers OBJECT Parsers.cpp)
target_link_libraries(FuzzedParsers PUBLIC SluiceRuntime)

# Every build compiles the fuzzers' own code, so that it stays whole and is linted.
add_library(ParserFuzzerCode OBJECT ParserFuzzer.cpp)
target_link_libraries(ParserFuzzerCode PUBLIC SluiceRuntime)
add_library(GraphFuzzerCode OBJECT GraphFuzzer.cpp Mutator.cpp)
target_link_libraries(GraphFuzzerCode PUBLIC SluiceCommand)
target_precompile_headers(GraphFuzzerCode REUSE_FROM SluicePrecompiled)

if(SLUICE_FUZZ)
  add_executable(fuzz-parser)
  target_link_libraries(fuzz-parser PRIVATE ParserFuzzerCode FuzzedParsers -fsanitize=fuzzer)
  add_executable(fuzz-graph)
  target_link_libraries(fuzz-graph PRIVATE GraphFuzzerCode -fsanitize=fuzzer)
endif()

add_library(FuzzReplay OBJECT ReplayTest.cpp)
target_link_libraries(FuzzReplay PUBLIC SluiceRuntime GTest::gtest)
target_compile_definitions(FuzzReplay PRIVATE SLUICE_FUZZ_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")
