/* FORWARD */
#include "client/ctl/importer/formats.h"
#define preprocess_obj(text, error) read_obj(text, NULL, error)
