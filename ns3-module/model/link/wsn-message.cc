// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-message.h"

namespace ns3::wsn
{

/// A first byte of 00xxxxxx is no 6LoWPAN dispatch. With this bit it is no MAC command either, as
/// which LrWpanMac would parse the start of every frame that it acknowledges.
constexpr uint8_t UNPADDED = 0x20;

void
LinkHeader::Write(uint8_t* out) const
{
    out[0] = (padded ? 0 : UNPADDED) | type << 2 | more << 1 | last;
    out[1] = sequence;
    out[2] = sequence >> 8;
    out[3] = sequence >> 16;
    out[4] = index;
    out[5] = index >> 8;
}

LinkHeader
LinkHeader::Read(const uint8_t* in)
{
    return {Type(in[0] >> 2 & 7),
            bool(in[0] & 2),
            bool(in[0] & 1),
            uint32_t(in[1] | in[2] << 8 | in[3] << 16),
            uint16_t(in[4] | in[5] << 8),
            !(in[0] & UNPADDED)};
}

bool
Assembly::Add(const LinkHeader& header, ByteView body)
{
    if (header.index >= m_fragments.size())
    {
        m_fragments.resize(header.index + 1);
    }
    Bytes& fragment = m_fragments[header.index];
    if (!fragment.empty())
    {
        return false;
    }
    fragment.assign(body.begin(), body.end());
    m_held++;
    m_sawLast |= header.last;
    return true;
}

Bytes
Assembly::Join() const
{
    Bytes whole;
    for (const auto& fragment : m_fragments)
    {
        whole.insert(whole.end(), fragment.begin(), fragment.end());
    }
    return whole;
}

Bytes
Assembly::GetRequest() const
{
    const size_t first = std::ranges::find_if(m_fragments, &Bytes::empty) - m_fragments.begin();
    const size_t span = std::min(m_fragments.size() - first, 8 * (LinkHeader::MAX_BODY - 2));
    Bytes request(2 + (span + 7) / 8);
    request[0] = first;
    request[1] = first >> 8;
    for (size_t bit = 0; bit < span; ++bit)
    {
        request[2 + bit / 8] |= !m_fragments[first + bit].empty() << bit % 8;
    }
    return request;
}

void
Assembly::ReadRequest(ByteView request, std::vector<bool>& wanted)
{
    const size_t first = request[0] | request[1] << 8;
    for (size_t bit = 0; first + bit < wanted.size(); ++bit)
    {
        const bool held = 2 + bit / 8 < request.size() && request[2 + bit / 8] >> bit % 8 & 1;
        wanted[first + bit] = wanted[first + bit] || !held;
    }
}

} // namespace ns3::wsn
