//! Control calls.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use fabtrace_libfabric::*;

use crate::rig::*;

#[test]
fn only_what_is_complete_is_offered() {
    let ask = |hints: fi_info| getinfo(&hints).err();
    assert_eq!(ask(fi_info { caps: FI_TAGGED | FI_RMA | FI_DIRECTED_RECV, ..fi_info::ZERO }), None);
    for caps in [FI_COLLECTIVE, FI_HMEM, FI_SOURCE, FI_TRIGGER, FI_RMA_EVENT] {
        assert_eq!(ask(fi_info { caps: caps | FI_MSG, ..fi_info::ZERO }), Some(FI_ENODATA));
    }
    let ep_attr = &mut fi_ep_attr { r#type: FI_EP_MSG, ..fi_ep_attr::ZERO };
    assert_eq!(ask(fi_info { ep_attr, ..fi_info::ZERO }), Some(FI_ENODATA));
    let domain_attr = &mut fi_domain_attr { data_progress: FI_PROGRESS_AUTO, ..fi_domain_attr::ZERO };
    assert_eq!(ask(fi_info { domain_attr, ..fi_info::ZERO }), Some(FI_ENODATA));
    for (name, refusal) in
        [(c"efa", Some(FI_ENODATA)), (c"^fabtrace", Some(FI_ENODATA)), (c"^shm", None), (c"FabTrace", None)]
    {
        let fabric_attr = &mut fi_fabric_attr { prov_name: name.as_ptr().cast_mut(), ..fi_fabric_attr::ZERO };
        assert_eq!(ask(fi_info { fabric_attr, ..fi_info::ZERO }), refusal);
    }
}

#[test]
fn an_offer_is_no_less_than_what_was_asked() {
    let ask = |mut domain, mut ep| {
        getinfo(&fi_info { domain_attr: &mut domain, ep_attr: &mut ep, ..fi_info::ZERO })
    };
    let (domain, ep) = (fi_domain_attr::ZERO, fi_ep_attr::ZERO);
    assert_eq!(ask(domain, fi_ep_attr { protocol: 1, ..ep }), Err(FI_ENODATA));
    assert_eq!(ask(fi_domain_attr { mr_iov_limit: 9, ..domain }, ep), Err(FI_ENODATA));
    let offer = ask(fi_domain_attr { cq_cnt: 5000, mr_cnt: 6000, ..domain }, ep).unwrap();
    // SAFETY: an offer has all its attributes.
    let offered = unsafe { *(*offer).domain_attr };
    assert_eq!((offered.cq_cnt, offered.mr_cnt), (5000, 6000));
}

#[test]
fn a_vector_refuses_junk_and_reuses_numbers() {
    let rig = Rig::new(Path::SingleCopy, 3);
    assert_eq!(rig[0].insert(&[7; 64]), FI_ADDR_NOTAVAIL);
    rig.flush(0, 1);
    assert_eq!(call!(rig[0].vector, ops => remove, &mut 1, 1, 0), 0);
    assert_eq!(call!(rig[0].ep, msg => inject, null(), 0, 1), -FI_EINVAL as isize);
    assert_eq!(rig[0].insert(&rig[2].address()), 1);
    rig[0].send(&[], untagged(1));
    rig[2].receive(&[], untagged(0));
    rig.success(2);

    let (mut found, mut len) = ([0u8; 64], 64);
    assert_eq!(call!(rig[0].vector, ops => lookup, 1, found.as_mut_ptr().cast(), &mut len), 0);
    assert_eq!(found, rig[2].address());
    let (mut text, mut len) = ([1u8; 12], 12);
    call!(rig[0].vector, ops => straddr, found.as_ptr().cast(), text.as_mut_ptr().cast(), &mut len);
    assert!(CStr::from_bytes_with_nul(&text) == Ok(c"fabtrace://") && len > 12);
}

#[test]
fn what_is_in_use_stays_open() {
    let node = Node::open(Path::SingleCopy, 0);
    for handle in [node.vector.cast::<fid>(), node.queue.cast(), node.counter.cast(), node.domain.cast()] {
        assert_eq!(call!(handle, ops => close), -FI_EBUSY as isize);
    }
    assert_eq!(
        call!(node.domain, ops => scalable_ep, null_mut(), null_mut(), null_mut()),
        -FI_ENOSYS as isize
    );
}

#[test]
fn a_blocking_read_ends_by_time_signal_or_entry() {
    let (rig, mut entry) = (Rig::new(Path::SingleCopy, 1), fi_cq_tagged_entry::ZERO);
    let mut wait = |millis| call!(rig[0].queue, ops => sread, (&raw mut entry).cast(), 1, null(), millis);
    assert_eq!(wait(5), -FI_EAGAIN as isize);
    call!(rig[0].queue, ops => signal);
    assert_eq!(wait(-1), -FI_EAGAIN as isize);
    rig[0].send(&[], untagged(0).with(FI_DELIVERY_COMPLETE));
    assert_eq!(wait(-1), 1);
}

#[test]
fn a_region_is_refused_what_it_would_not_do() {
    let (node, mut region, bytes) = (Node::open(Path::SingleCopy, 0), null_mut(), [0_u8; 8]);
    for flags in [FI_MR_SINGLE_USE, FI_RMA_PMEM, FI_MR_DMABUF] {
        let status = call!(node.domain, mr => regv, &piece(&bytes), 1, FI_REMOTE_READ, 0, 1, flags, &mut region, null_mut());
        assert_eq!(status, -FI_EBADFLAGS as isize, "{flags:#x}");
    }
}
