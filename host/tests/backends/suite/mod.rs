//! What every backend must do. A backend's tests include this module and call `conformance!`.

pub mod index_store;
pub mod lines;
pub mod runs;

use std::sync::Arc;

use runcore_host::backend::Backend;

/// Connects to one set of records, which starts empty. Each call stands for another process.
pub type Connect<'a> = &'a (dyn Fn() -> Arc<dyn Backend> + Sync);

/// One case of the suite.
pub type Case = fn(Connect);

/// Makes a test of each case. The argument is a function that sets up empty records and runs a [`Case`] on them.
#[macro_export]
macro_rules! conformance {
    ($run:expr) => {
        $crate::conformance!($run;
            lines::new_records_are_empty,
            lines::bytes_come_back_exactly,
            lines::a_segment_does_not_see_later_appends,
            lines::appends_at_once_stay_whole_and_in_order,
            lines::appends_keep_the_lineage,
            lines::a_rewrite_keeps_later_appends_and_moves_cursors,
            index_store::what_is_published_is_read_by_others,
            index_store::there_is_one_writer_at_a_time,
            index_store::only_the_named_tables_are_retained,
            runs::rows_and_keys_come_back_exactly,
            runs::an_update_stores_only_what_it_asks_for,
            runs::updates_at_once_lose_nothing,
            runs::a_holder_keeps_writers_out_and_lets_readers_in,
            runs::an_owner_lives_while_it_holds_its_lease,
            runs::a_run_that_is_awaited_outlasts_the_cap,
            runs::recorders_share_numbers_stops_and_budgets,
            runs::a_run_is_found_after_the_index_has_dropped_it,
        );
    };
    ($run:expr; $($module:ident::$case:ident,)+) => {$(
        #[test]
        fn $case() {
            ($run)($crate::suite::$module::$case);
        }
    )+};
}
