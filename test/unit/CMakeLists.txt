add_executable(RuntimeTests
  runtime/DamagedFilesTest.cpp runtime/TextTest.cpp
  runtime/ArgumentsTest.cpp runtime/BuffersTest.cpp runtime/CpuFeaturesTest.cpp runtime/NumericTest.cpp runtime/HalfTest.cpp
  runtime/InstanceTest.cpp runtime/LiteralTest.cpp runtime/NpyTest.cpp runtime/PhiloxTest.cpp runtime/SortedTableTest.cpp
  runtime/MutableTableTest.cpp runtime/ProcessorsTest.cpp runtime/ProfileTest.cpp runtime/ThreadPoolTest.cpp
  runtime/ContainerTest.cpp runtime/FileStreamTest.cpp runtime/JoinedOutputTest.cpp runtime/SharingTrialsTest.cpp)
target_link_libraries(RuntimeTests PRIVATE FuzzedParsers FuzzReplay SluiceRuntime GTest::gtest_main)
set_target_properties(RuntimeTests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME RuntimeTests COMMAND RuntimeTests)

sluice_executable(CompilerTests
  SOURCES compiler/ArenaPlanTest.cpp compiler/CNamesTest.cpp compiler/DeviceNameTest.cpp compiler/SizeTest.cpp
  LINKS SluiceCommand GTest::gtest_main)
set_target_properties(CompilerTests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME CompilerTests COMMAND CompilerTests)

find_program(SLUICE_MPIRUN mpirun)
if(SLUICE_MPIRUN)
  add_executable(MpiTests runtime/MailboxTest.cpp $<TARGET_OBJECTS:SluiceRuntimeMpi>)
  target_link_libraries(MpiTests PRIVATE SluiceRuntime GTest::gtest_main)
  set_target_properties(MpiTests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME MpiTests COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/on-three-ranks.sh $<TARGET_FILE:MpiTests>)
  set_tests_properties(MpiTests PROPERTIES TIMEOUT 120)
endif()

if(TARGET StandInDriver)
  add_executable(StandInTests StandInTest.cpp)
  target_link_libraries(StandInTests PRIVATE StandInCublas StandInCudnn StandInDriver GTest::gtest_main)
  set_target_properties(StandInTests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME StandInTests COMMAND StandInTests)
endif()
