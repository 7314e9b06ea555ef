//! Which records of a batch are split off.

#[derive(Clone, Copy)]
pub(crate) enum Pick<'p> {
    /// Those from this index on, which is at most the length.
    From(usize),
    /// Those whose flag is set. There is one for each record.
    Where(&'p [bool]),
}

impl Pick<'_> {
    /// The picked ones of `values`, which has one for each record.
    pub(crate) fn among<V>(self, values: &[V]) -> impl Iterator<Item = &V> {
        let (start, flags) = match self {
            Self::From(start) => (start, None),
            Self::Where(flags) => (0, Some(flags)),
        };
        let values = values[start..].iter().enumerate();
        let picked = values.filter(move |&(index, _)| flags.is_none_or(|flags| flags[index]));
        picked.map(|(_, value)| value)
    }

    /// Takes the picked ones out of `values`, which has one for each record.
    pub(crate) fn take<V>(self, values: &mut Vec<V>) -> Vec<V> {
        let flags = match self {
            Self::From(start) => return values.split_off(start),
            Self::Where(flags) => flags,
        };
        let count = count_set(flags);
        let mut sides = [values.len() - count, count].map(Vec::with_capacity);
        for (value, &is_picked) in values.drain(..).zip(flags) {
            sides[usize::from(is_picked)].push(value);
        }
        let [kept, picked] = sides;
        *values = kept;
        picked
    }

    /// The same for values that only some records have. Each comes with its record's index, in
    /// order, and gets that record's new index.
    pub(crate) fn take_indexed<V>(self, values: &mut Vec<(usize, V)>) -> Vec<(usize, V)> {
        match self {
            Self::From(start) => {
                let kept = values.partition_point(|&(index, _)| index < start);
                let picked = values.drain(kept..);
                let picked = Vec::from_iter(picked.map(|(index, value)| (index - start, value)));
                if kept <= values.capacity() / 4 {
                    values.shrink_to_fit();
                }
                picked
            }
            Self::Where(flags) => {
                let mut picked = Vec::new();
                let mut counted = 0;
                let mut picked_before = 0;
                for (index, value) in std::mem::take(values) {
                    picked_before += count_set(&flags[counted..index]);
                    counted = index;
                    if flags[index] {
                        picked.push((picked_before, value));
                    } else {
                        values.push((index - picked_before, value));
                    }
                }
                picked
            }
        }
    }
}

fn count_set(flags: &[bool]) -> usize {
    flags.iter().filter(|&&is_set| is_set).count()
}
