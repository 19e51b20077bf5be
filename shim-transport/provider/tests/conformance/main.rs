//! One suite, run through libfabric's ABI over each way that bytes can travel.

mod atomic;
mod closing;
mod faults;
mod messages;
mod objects;
mod remote;
mod rig;
mod selection;

use rig::Path;

macro_rules! on_every_path {
    ($($module:ident::$test:ident,)*) => {
        on_every_path!(@path single_copy SingleCopy $($module $test)*);
        on_every_path!(@path pipelined Pipelined $($module $test)*);
        on_every_path!(@path tcp Tcp $($module $test)*);
    };
    (@path $name:ident $path:ident $($module:ident $test:ident)*) => {
        mod $name {
            $(#[test]
            fn $test() {
                crate::$module::$test(crate::Path::$path);
            })*
        }
    };
}

on_every_path! {
    messages::every_size_arrives_expected_or_not,
    messages::short_and_long_messages_match_in_order,
    messages::vectors_are_gathered_and_scattered,
    messages::what_does_not_fit_is_cut_off,
    messages::remote_data_travels_with_sends_and_injects,
    messages::one_buffer_takes_many_messages,
    messages::an_endpoint_can_send_to_itself,
    messages::both_sides_may_call_at_once,
    messages::threads_share_an_endpoint,
    messages::a_message_may_exceed_4_gib,
    selection::tags_and_sources_select,
    selection::peeks_leave_claim_or_discard,
    selection::a_receive_can_be_cancelled,
    selection::only_chosen_completions_are_reported_but_all_are_counted,
    selection::a_send_waits_for_the_confirmation_it_asks_for,
    remote::windows_are_read_and_written_in_order,
    remote::only_what_is_registered_can_be_reached,
    atomic::each_operator_computes_what_the_manual_says,
    atomic::updates_keep_their_order_and_their_bounds,
    atomic::updates_through_two_domains_lose_nothing,
    faults::a_flood_is_held_back_and_then_delivered,
    closing::held_injects_are_delivered_first,
    closing::injected_updates_are_made_first,
    faults::messages_outlive_their_sender,
    faults::a_killed_peer_fails_what_waits_for_it,
    faults::a_peer_that_died_unheard_is_noticed,
}
