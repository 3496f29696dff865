# Makes ExternalProject and FetchContent use a filled folder as it is. hostfit puts these properties
# above this text:
#   hostfit_keep      the folders to keep. Without it, all but those of hostfit_renew.
#   hostfit_build     a folder in which nothing needs to be kept
#   hostfit_mirror    what a path may have before the real one
#   hostfit_alone     if true, a second CMake that the project runs is left as it is
#   hostfit_report    a file that gets a line for each folder that is downloaded into

if(CMAKE_TOOLCHAIN_FILE STREQUAL CMAKE_CURRENT_LIST_FILE AND DEFINED ENV{HOSTFIT_TOOLCHAIN_FILE})
  include("$ENV{HOSTFIT_TOOLCHAIN_FILE}") # see the end of this file
endif()
if(COMMAND hostfit_keep_step)
  return()
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.24)

# `name` and `source_dir` are those of ExternalProject's function that calls this.
function(hostfit_keep_step caller)
  if(NOT caller MATCHES "^_ep_add_(download|update|patch)_command$")
    return()
  endif()
  string(TOUPPER "${CMAKE_MATCH_1}" step)
  set(origin "")
  foreach(key URL URL_HASH URL_MD5 GIT_REPOSITORY GIT_TAG SVN_REPOSITORY SVN_REVISION
              HG_REPOSITORY HG_TAG PATCH_COMMAND)
    set(value "${_EP_${key}}")
    if(value STREQUAL "" AND TARGET "${name}") # before CMake 3.30
      get_property(value TARGET "${name}" PROPERTY _EP_${key})
    endif()
    if(key MATCHES "^URL$|_REPOSITORY$" AND value)
      set(has_origin TRUE)
    endif()
    set(given_${key} "${value}")
    string(APPEND origin "${value} ")
  endforeach()
  foreach(key keep renew build mirror report)
    get_property(hostfit_${key} GLOBAL PROPERTY hostfit_${key})
  endforeach()
  get_filename_component(folder "${source_dir}" ABSOLUTE)
  if(hostfit_mirror)
    string(REPLACE "${hostfit_mirror}" "" folder "${folder}")
    string(REPLACE "${hostfit_mirror}" "" origin "${origin}")
  endif()
  string(FIND "${folder}/" "${hostfit_build}/" at)
  if(NOT has_origin OR (hostfit_build AND at EQUAL 0))
    return()
  endif()
  if(hostfit_report)
    string(REPLACE "${hostfit_build}" "" origin "${origin}")
    string(SHA256 origin "${origin}")
    if(DEFINED _EP_DOWNLOAD_COMMAND)
      set(origin own)
    endif()
    file(APPEND "${hostfit_report}" "${origin}:${given_GIT_TAG} ${folder}\n")
  endif()
  string(REGEX REPLACE "([[*?])" "[\\1]" pattern "${folder}")
  file(GLOB names RELATIVE "${folder}" "${pattern}/*")
  list(REMOVE_ITEM names .git .gitignore .gitkeep)
  if(names STREQUAL "" OR folder IN_LIST hostfit_renew)
    return()
  endif()
  if(NOT hostfit_keep OR folder IN_LIST hostfit_keep)
    if(step STREQUAL "PATCH") # which must not be empty, and has no default
      unset(_EP_PATCH_COMMAND PARENT_SCOPE)
    else()
      set(_EP_${step}_COMMAND "" PARENT_SCOPE)
    endif()
    set(cmd "" PARENT_SCOPE)
    set(cmd_set TRUE PARENT_SCOPE) # before CMake 3.30
  endif()
endfunction()

# CMake's functions cannot be wrapped, as each include() defines them anew. But each of the three
# clears work_dir just before it asks whether the project gave a command of its own for the step.
macro(hostfit_on_work_dir variable access)
  if("${access}" STREQUAL "REMOVED_ACCESS")
    hostfit_keep_step("${CMAKE_CURRENT_FUNCTION}")
  endif()
endmacro()
variable_watch(work_dir hostfit_on_work_dir)

# FetchContent may write a second project to do its work, and puts this variable's text into that.
function(hostfit_on_subbuild variable access value)
  if(access STREQUAL "MODIFIED_ACCESS" AND value STREQUAL "")
    set(${variable} "include([==[${CMAKE_CURRENT_FUNCTION_LIST_FILE}]==] OPTIONAL)\n" PARENT_SCOPE)
  endif()
endfunction()
variable_watch(__FETCHCONTENT_CACHED_INFO hostfit_on_subbuild)

# A project may run a second CMake itself. The only code that its environment can make that one load
# is a toolchain file, so this file poses as one, and loads the user's own. But try_compile fails if
# the environment names another toolchain than the project has. So the variable is set when a
# program is about to run, unless that may get a toolchain of its own, and reset for try_compile.
function(hostfit_set_toolchain variable access value caller)
  set(own "")
  if(EXISTS "${caller}" AND NOT IS_DIRECTORY "${caller}")
    file(STRINGS "${caller}" own REGEX "-D *CMAKE_TOOLCHAIN_FILE|--toolchain")
  endif()
  if(own STREQUAL "" AND NOT variable STREQUAL "CMAKE_GENERATOR_INSTANCE")
    set(ENV{CMAKE_TOOLCHAIN_FILE} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
  else()
    set(ENV{CMAKE_TOOLCHAIN_FILE} "$ENV{HOSTFIT_TOOLCHAIN_FILE}")
  endif()
endfunction()
get_property(_hostfit_alone GLOBAL PROPERTY hostfit_alone)
if(NOT _hostfit_alone AND NOT CMAKE_TOOLCHAIN_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  set(ENV{HOSTFIT_TOOLCHAIN_FILE} "$ENV{CMAKE_TOOLCHAIN_FILE}")
  variable_watch(CMAKE_EXECUTE_PROCESS_COMMAND_ECHO hostfit_set_toolchain)
  variable_watch(CMAKE_GENERATOR_INSTANCE hostfit_set_toolchain) # which try_compile reads
endif()
cmake_policy(POP)
