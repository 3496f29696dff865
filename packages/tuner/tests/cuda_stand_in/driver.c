/* A stand-in for libcuda.so.1, with one device. */
#include <stdlib.h>
#include <string.h>
int cuDriverGetVersion(int *version) { return *version = getenv("STAND_IN_OLD_DRIVER") ? 12040 : 13000, 0; }
int cuInit(unsigned flags) { return flags; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device, int at) { return *device = at; }
int cuDeviceGetName(char *name, int room, int device) { return strncpy(name, "Stand-in \"GPU\"", room), device; }
int cuDeviceGetUuid_v2(char *uuid, int device) { return memset(uuid, 7, 16), device; }
int cuDeviceGetAttribute(int *value, int what, int device) { return *value = what == 16 ? 132 : what == 75 ? 9 : 0, device; }
