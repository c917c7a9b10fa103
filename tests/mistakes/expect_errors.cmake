# cmake -DCOMPILE=compiler;flags... -DSOURCE=file -P expect_errors.cmake
# Compiles SOURCE with WRONG defined, and requires one error for each of its "// expect:" lines, and no other.

execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${COMPILE} -fsyntax-only -DWRONG ${SOURCE} ERROR_VARIABLE log)

file(STRINGS ${SOURCE} expectations REGEX "// expect: ")
foreach(line IN LISTS expectations)
  string(REGEX REPLACE ".*// expect: " "" pattern "${line}")
  string(REPLACE ".*" "[^\n]*" within_a_line "${pattern}")
  if(NOT log MATCHES "(In instantiation of|in instantiation of|error:)[^\n]*${within_a_line}")
    message(SEND_ERROR "no error matches: ${pattern}")
  endif()
endforeach()

string(REGEX MATCHALL ": error: " errors "${log}")
list(LENGTH errors found)
list(LENGTH expectations wanted)
if(NOT found EQUAL wanted)
  message(FATAL_ERROR "${found} errors for ${wanted} mistakes:\n${log}")
endif()
