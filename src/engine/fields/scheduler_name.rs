//! The `schedulerName` field.

use super::edit::Edit;
use super::name::NameField;
use super::{Record, Setting};
use crate::engine::kubernetes::Scheduling;
use crate::engine::text::Text;

pub struct SchedulerName;

impl NameField for SchedulerName {
    const KEY: &'static str = "schedulerName";
    /// The API server fills in this default before it calls the webhook.
    const UNSET: &'static str = "default-scheduler";
    const SETTING: fn(Text) -> Setting = Setting::Scheduler;

    fn name(pod: &Scheduling) -> Option<&Text> {
        pod.scheduler_name.as_ref()
    }

    fn name_mut(pod: &mut Scheduling) -> &mut Option<Text> {
        &mut pod.scheduler_name
    }

    fn edit(record: &Record) -> Option<&Edit<Text>> {
        record.scalars.scheduler_name.as_ref()
    }

    fn edit_mut(record: &mut Record) -> &mut Option<Edit<Text>> {
        &mut record.scalars.scheduler_name
    }
}
