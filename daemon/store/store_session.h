/* FORWARD */
#include "daemon/store/handler/store_session.h"
#define depot registry
#define depot_announce_stop store_registry_begin_shutdown
#define depot_sum_up store_registry_totals
#define depot_rows store_registry_list_page
#define store_post store_handler_request
#define store_session_post store_session_submit
