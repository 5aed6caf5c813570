/* FORWARD */
#include "client/ctl/run/obstacles.h"
#define prop_blast blast_record
#define props_check obstacles_check
