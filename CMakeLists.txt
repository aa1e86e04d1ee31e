# Builds ns3-module/ against the ns3 wheel. Inside an ns-3 tree, ns3-module/CMakeLists.txt serves.
cmake_minimum_required(VERSION 3.20)
project(wsncosim LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "from importlib.metadata import distribution; print(distribution('ns3').locate_file('ns3'))"
  OUTPUT_VARIABLE ns3_wheel
  OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)

include(ns3-module/sources.cmake)
list(TRANSFORM wsn_sources PREPEND ns3-module/)
list(TRANSFORM wsn_headers PREPEND ns3-module/)

# As in ns-3, every public header is found as "ns3/NAME".
foreach(header ${wsn_headers})
  get_filename_component(name ${header} NAME)
  file(CONFIGURE OUTPUT include/ns3/${name} CONTENT "#include \"${PROJECT_SOURCE_DIR}/${header}\"\n")
endforeach()

# The name must not contain "ns3": ns-3's Python bindings would take the library for one of theirs.
add_library(wsncosim SHARED ${wsn_sources})
target_compile_features(wsncosim PUBLIC cxx_std_20)
target_compile_options(wsncosim PRIVATE -Wall -Wextra -fno-semantic-interposition -fno-plt -fno-math-errno)
target_compile_definitions(wsncosim PRIVATE NS3_LOG_ENABLE)
target_include_directories(wsncosim PUBLIC ${PROJECT_BINARY_DIR}/include)
target_include_directories(wsncosim SYSTEM PUBLIC ${ns3_wheel}/include)
# The wheel's own CMake files name folders of the machine that built it, so link its libraries directly.
target_link_directories(wsncosim PUBLIC ${ns3_wheel}/lib64)
foreach(library core network mobility propagation antenna spectrum energy lr-wpan)
  target_link_libraries(wsncosim PUBLIC ns3.44-${library})
endforeach()
set_target_properties(wsncosim PROPERTIES INSTALL_RPATH $ORIGIN/../ns3/lib64)

include(CheckIPOSupported)
check_ipo_supported(RESULT link_time_optimisation)
set_target_properties(wsncosim PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${link_time_optimisation})

install(TARGETS wsncosim DESTINATION wsncosim_module)
install(FILES ${wsn_headers} DESTINATION wsncosim_module/include/ns3)
