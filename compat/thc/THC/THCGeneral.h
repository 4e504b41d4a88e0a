/* nvcc-shim: all that is left of THC is in one header. */
#include "THC.h"
